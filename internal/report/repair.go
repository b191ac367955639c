package report

import (
	"slices"
	"strings"
)

const (
	// RepairVariable is the environment variable by which `operate` gives the provider a RepairOrder.
	RepairVariable = "CONCERTO_OPERATE_REPAIR"
	// RepairFailed begins the summary of a warning that stands for an error of a repair. After a real error, Terraform
	// would not save what the repair has done.
	RepairFailed = "The repair has failed: "

	unsavedWord = "unsaved"
)

// RepairOrder names the assemblies that a refresh is to repair.
type RepairOrder struct {
	Generations []string
	// Unsaved is set if Terraform will not save the result, which then stays in the journal and the receipts.
	Unsaved bool
}

// Names reports whether a generation is to be repaired.
func (o RepairOrder) Names(generation string) bool { return slices.Contains(o.Generations, generation) }

func (o RepairOrder) String() string {
	if o.Unsaved {
		return strings.Join(slices.Concat(o.Generations, []string{unsavedWord}), " ")
	}
	return strings.Join(o.Generations, " ")
}

// ParseRepairOrder reads what String wrote.
func ParseRepairOrder(text string) RepairOrder {
	text, unsaved := strings.CutSuffix(text, " "+unsavedWord)
	return RepairOrder{Generations: strings.Fields(text), Unsaved: unsaved}
}

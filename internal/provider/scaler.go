package provider

import (
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/scaler"
	"terraform-provider-concerto/internal/diag"
)

var scalerResource = remembering{
	name: "concerto_scaler", timers: "lower_since",
	schema: schema.Schema{
		MarkdownDescription: "Decides how many members a service has. It grows with the load at once, and shrinks after a delay.",
		Attributes: map[string]schema.Attribute{
			"min": schema.Int64Attribute{Required: true, MarkdownDescription: "The least size."},
			"max": schema.Int64Attribute{Required: true, MarkdownDescription: "The greatest size."},
			"wanted": schema.NumberAttribute{
				Optional: true, WriteOnly: true,
				MarkdownDescription: "How many members the load needs, such as 2.4. With `null` the size stays, and a new scaler starts at `min`.",
			},
			"tolerance": schema.NumberAttribute{
				Optional: true, MarkdownDescription: "The size stays while `wanted / size` is this close to 1. The default is 0.1.",
			},
			"scale_down_after": schema.StringAttribute{
				Optional: true, MarkdownDescription: "How long `wanted` must have been lower before the size shrinks. The default is 5m.",
			},
			"size": schema.Int64Attribute{Computed: true, MarkdownDescription: "The number of members to have."},
			"lower_since": schema.MapAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "While a shrink is due: for each smaller size, since when it has been enough.",
			},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, _, problems := config.Scaler(arguments)
		return problems
	},
	decide: decideSize,
}.resource()

func decideSize(d decision) (map[string]config.Value, diag.List) {
	rules, wanted, diagnostics := config.Scaler(d.arguments)
	if diagnostics != nil {
		return nil, diagnostics
	}
	var prior *scaler.Memory
	if d.last.Kind != config.Null {
		prior = &scaler.Memory{Size: int(numberOf(d.last.Get("size"))), LowerSince: map[int]time.Time{}}
		for size, since := range mapFrom(d.last.Get("lower_since"), timerOf) {
			prior.LowerSince[int(numberOf(config.StringValue(size)))] = since
		}
	}
	next := rules.Decide(prior, wanted, d.now)
	if wanted != nil && !scaler.Plausible(*wanted) {
		diagnostics = diag.Warn("A scaler ignores its `wanted`",
			fmt.Sprintf("`wanted` is negative or infinite, so the size stays at %d. Look at what it is computed from.", next.Size))
	}
	timers := map[string]config.Value{}
	for size, since := range next.LowerSince {
		timers[strconv.Itoa(size)] = timerValue(since)
	}
	return map[string]config.Value{"size": config.NumberValue(float64(next.Size)), "lower_since": config.MapValue(timers)}, diagnostics
}

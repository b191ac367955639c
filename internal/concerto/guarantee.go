package concerto

// Guarantee says how many of some provide ports a change must leave up.
type Guarantee struct {
	Name string
	// Patterns match "instance.port", also of instances that the change removes.
	Patterns []string
	// AtLeast holds at every moment, and AfterFailure once an apply in which one action has failed is over.
	AtLeast, AfterFailure int
}

package phrase

// SinceVersion says which version brought a fault. Only one that ran without it shows that the fault is new.
func SinceVersion(since, clean string) string {
	if clean == "" {
		return "since " + since + " or earlier"
	}
	return "since " + since + ", not seen in " + clean
}

package report

// Cause explains one kind of finding.
type Cause struct {
	// Name is the value of Finding.Cause, and Title the same in a few words.
	Name  string `json:"name"`
	Title string `json:"title"`
	// Explanation says how the fault arises, Signature how it is recognised,
	// and LookAlike what resembles it and is healthy.
	Explanation string `json:"explanation"`
	Signature   string `json:"signature"`
	LookAlike   string `json:"lookAlike"`
	// Fix is for the maintainer. Mitigation is for the person on call, with its risk.
	Fix        string `json:"fix"`
	Mitigation string `json:"mitigation"`
}

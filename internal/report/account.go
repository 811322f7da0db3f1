package report

// Controller is the account of one group of workers.
type Controller struct {
	// Name is the queue's in the metrics, or else the reconciler's.
	Name            string  `json:"name"`
	PassesPerSecond float64 `json:"passesPerSecond"`
	// Estimated says that no metric counts the reconciles.
	Estimated bool     `json:"estimated,omitempty"`
	Cores     float64  `json:"cores"`
	Triggers  Triggers `json:"triggers"`
	// WokenBy is the main kind behind the largest of Outside, Self and Noise.
	WokenBy string `json:"wokenBy,omitempty"`
	// These are nil if nothing measures them.
	Outcomes *Outcomes `json:"outcomes,omitempty"`
	Requests *Requests `json:"requestsPerPass,omitempty"`
	Queue    *Queue    `json:"queue,omitempty"`
}

// Triggers divides the reconciles by what asked for them. The shares add up to 1.
type Triggers struct {
	Outside     float64 `json:"outside"`
	Self        float64 `json:"self"`
	Noise       float64 `json:"noise"`
	Timer       float64 `json:"timer"`
	Retry       float64 `json:"retry"`
	Unexplained float64 `json:"unexplained"`
}

// Outcomes divides the reconciles by how they ended. The shares add up to 1.
type Outcomes struct {
	Changed   float64 `json:"changed"`
	Unchanged float64 `json:"unchanged"`
	Conflict  float64 `json:"conflict"`
	Failed    float64 `json:"failed"`
	// Unknown stands in for Unchanged where the watch could not see all that they write.
	Unknown float64 `json:"unknown"`
	// Error is the commonest.
	Error string `json:"error,omitempty"`
}

// Requests counts the API requests for each reconcile. Reads includes Discovery.
type Requests struct {
	Reads     float64 `json:"reads"`
	Discovery float64 `json:"discovery"`
	Writes    float64 `json:"writes"`
	Conflicts float64 `json:"conflicts"`
	Refused   float64 `json:"refused"`
}

// Queue is a work queue at the end of the window.
type Queue struct {
	Depth       float64 `json:"depth"`
	WaitSeconds float64 `json:"waitSeconds"`
	// Trend is in keys a second.
	Trend float64 `json:"trend"`
	// DrainSeconds is zero if the queue is empty or does not shrink.
	DrainSeconds float64 `json:"drainSeconds,omitempty"`
}

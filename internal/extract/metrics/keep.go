package metrics

import "strings"

const (
	// CaughtRequests is a series of our own about the API server. It counts, by the labels user, verb and
	// resource, the requests that were caught by sampling those that run.
	CaughtRequests = "churn_caught_requests"
	// Authorizations is the API server's only count of requests that lack a right. They never reach its other counters.
	Authorizations = "authorization_attempts_total"
)

// IsDenial reports whether the labels are those of the Authorizations that ended in a refusal.
func IsDenial(labels map[string]string) bool {
	return labels["result"] == "denied" || labels["result"] == "no-opinion"
}

var exact = map[string]bool{
	"process_cpu_seconds_total":     true,
	"process_start_time_seconds":    true,
	"process_resident_memory_bytes": true,

	"controller_runtime_reconcile_errors_total":       true,
	"controller_runtime_reconcile_time_seconds_sum":   true,
	"controller_runtime_reconcile_time_seconds_count": true,
	"controller_runtime_active_workers":               true,
	"controller_runtime_max_concurrent_reconciles":    true,
	"controller_runtime_webhook_requests_total":       true,
	"rest_client_requests_total":                      true,
	"leader_election_master_status":                   true,

	"go_info":                       true,
	"go_goroutines":                 true,
	"go_memstats_alloc_bytes_total": true,
	"go_memstats_heap_alloc_bytes":  true,
	"go_memstats_next_gc_bytes":     true,
	"go_gc_duration_seconds_count":  true,
	"go_gc_gomemlimit_bytes":        true,
	"go_gc_gogc_percent":            true,

	"container_cpu_usage_seconds_total": true,

	"apiserver_request_total":                         true,
	"apiserver_longrunning_requests":                  true,
	Authorizations:                                    true,
	"apiserver_response_sizes_sum":                    true,
	"apiserver_flowcontrol_dispatched_requests_total": true,
	"apiserver_flowcontrol_rejected_requests_total":   true,

	"apiserver_admission_webhook_request_total":                    true,
	"apiserver_admission_webhook_admission_duration_seconds_count": true,
}

// suffixes are kept behind any prefix, since operators put their own name first.
var suffixes = []string{
	"workqueue_depth",
	"workqueue_adds_total",
	"workqueue_retries_total",
	"workqueue_work_duration_seconds_sum",
	"workqueue_work_duration_seconds_count",
	"workqueue_queue_duration_seconds_sum",
	"workqueue_queue_duration_seconds_count",
	"workqueue_longest_running_processor_seconds",
	"admission_requests_total",

	// Operators with a queue of their own count its work under names like these.
	"_reconcile_total",
	"_reconciles_total",
	"_reconciliations_total",
	"_reconcile_operations_total",
	"_sync_total",
	"_syncs_total",
	"_schedule_attempts_total",
	"_reconcile_duration_seconds_sum",
	"_sync_duration_seconds_sum",
	"_queue_depth",
	"_queue_length",
}

// wanted reports whether the analysis reads the series of this name.
func wanted(name string) bool {
	if exact[name] || strings.HasPrefix(name, "container_cpu_cfs_") {
		return true
	}
	for _, s := range suffixes {
		if strings.HasSuffix(name, s) {
			return true
		}
	}
	return false
}

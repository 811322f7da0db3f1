package fleet

import (
	"context"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/churnctl/churnctl/storage"
)

// Stats implements [storage.Records]. The sizes are those of the bucket's objects and segments.
func (s *Store) Stats() (st storage.Stats, err error) {
	var oldest, newest *int64
	err = s.db.row(s.open, `
		select (select coalesce(sum(bytes), 0) from objects), coalesce(sum(bytes), 0), min(span_start), max(span_end) from segments`,
		nil, &st.FileBytes, &st.UsedBytes, &oldest, &newest)
	if err == nil && oldest != nil {
		st.Oldest, st.Newest = time.Unix(0, *oldest), time.Unix(0, *newest)
	}
	return st, err
}

// Clusters implements [storage.Records].
func (s *Store) Clusters() ([]string, error) { return s.clusters(s.open) }

func (s *Store) clusters(ctx context.Context) ([]string, error) {
	// This steps through the index from name to name, where "distinct" would read every row.
	names, err := rows(ctx, s.db, pgx.RowTo[name], `
		with recursive found as (
			(select cluster from segments order by cluster limit 1)
			union all
			select (select cluster from segments where cluster > found.cluster order by cluster limit 1) from found where cluster is not null
		) select cluster from found where cluster is not null`)
	return column(names, func(n name) string { return string(n) }), err
}

// traffic counts what a bucket's bill is made of.
type traffic struct{ requests, bytes *prometheus.CounterVec }

func newTraffic() traffic {
	return traffic{
		prometheus.NewCounterVec(prometheus.CounterOpts{Name: "churn_bucket_requests_total", Help: "Requests to the bucket, retries included."}, []string{"method", "code"}),
		prometheus.NewCounterVec(prometheus.CounterOpts{Name: "churn_bucket_bytes_total", Help: "The size of their bodies and of their replies."}, []string{"method"}),
	}
}

func (t traffic) count(req *http.Request, code string, received int) {
	t.requests.WithLabelValues(req.Method, code).Inc()
	t.bytes.WithLabelValues(req.Method).Add(float64(max(req.ContentLength, 0) + int64(received)))
}

// Describe implements [prometheus.Collector].
func (s *Store) Describe(out chan<- *prometheus.Desc) {
	s.bucket.requests.Describe(out)
	s.bucket.bytes.Describe(out)
}

// Collect implements [prometheus.Collector].
func (s *Store) Collect(out chan<- prometheus.Metric) {
	s.bucket.requests.Collect(out)
	s.bucket.bytes.Collect(out)
}

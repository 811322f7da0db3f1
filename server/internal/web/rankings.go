package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
)

const maxRanked = 50

type rankingsPage struct {
	frame
	Clusters []string
	Clients  []history.Client
	Objects  []history.Churn
	// Audited tells whether an audit log counted any requests.
	Audited bool
}

func (s *site) rankings(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	at, err := parseAddress(r, time.Now())
	if err != nil {
		return err
	}
	clients, objects, err := s.History.Rankings(r.Context(), scope, at.selection())
	if err != nil {
		return err
	}
	page := &rankingsPage{
		frame:   s.frame(r, scope, at, "Rankings"),
		Clients: clients[:min(len(clients), maxRanked)], Objects: objects[:min(len(objects), maxRanked)],
		Audited: slices.ContainsFunc(clients, func(c history.Client) bool { return c.RequestsPerSecond > 0 }),
	}
	page.Section = "rankings"
	if page.Clusters, err = s.History.Clusters(scope); err != nil {
		return err
	}
	return render(w, http.StatusOK, "rankings.tmpl", page)
}

package watch

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
)

const (
	// maxRefusals bounds the requests made on the off chance, in one namespace
	// and one rulesLife, where the API server cannot list all of our rights.
	maxRefusals = 64
	rulesLife   = time.Minute
	// noNamespace cannot exist, so only cluster-wide rules apply in it.
	noNamespace = "churnctl:cluster-wide"
)

// access predicts refusals, so that a user with few rights does not send one
// doomed request for each of thousands of resources. It asks for the rules only
// after a first refusal.
type access struct {
	api *api

	mu      sync.Mutex
	limited bool
	rights  map[string]*rights
}

// rights are ours in one namespace, or cluster-wide.
type rights struct {
	rules []authorizationv1.ResourceRule
	// complete is false with an authorizer that cannot list its rules, such as a webhook.
	complete bool
	refusals int
	read     time.Time
}

// worthTrying reports whether a list and a watch may be allowed.
func (a *access) worthTrying(ctx context.Context, r *resource, namespace string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.limited {
		return true
	}
	known := a.rights[namespace]
	if known == nil || time.Since(known.read) > rulesLife {
		known = a.read(ctx, namespace)
		a.rights[namespace] = known
	}
	allowed := known.allow("list", r) && known.allow("watch", r)
	worthTrying := !known.complete && known.refusals < maxRefusals
	return allowed || worthTrying
}

func (a *access) refused(namespace string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.limited {
		a.limited, a.rights = true, map[string]*rights{}
	}
	if known := a.rights[namespace]; known != nil {
		known.refusals++
	}
}

// read does what `kubectl auth can-i --list` does. It stores nothing in the cluster.
func (a *access) read(ctx context.Context, namespace string) *rights {
	var review authorizationv1.SelfSubjectRulesReview
	review.APIVersion, review.Kind = "authorization.k8s.io/v1", "SelfSubjectRulesReview"
	if review.Spec.Namespace = namespace; namespace == "" {
		review.Spec.Namespace = noNamespace
	}
	body, _ := json.Marshal(review) // It holds only strings.
	address := a.api.base.JoinPath("apis", review.APIVersion, "selfsubjectrulesreviews").String()
	review, _, err := fetch[authorizationv1.SelfSubjectRulesReview](ctx, a.api, address, acceptJSON, body)
	return &rights{rules: review.Status.ResourceRules, complete: err == nil && !review.Status.Incomplete, read: time.Now()}
}

func (r *rights) allow(verb string, res *resource) bool {
	has := func(list []string, s string) bool { return slices.Contains(list, s) || slices.Contains(list, "*") }
	return slices.ContainsFunc(r.rules, func(rule authorizationv1.ResourceRule) bool {
		coversResource := has(rule.APIGroups, res.Group) && has(rule.Resources, res.Resource)
		return has(rule.Verbs, verb) && coversResource && len(rule.ResourceNames) == 0
	})
}

package web

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/server/internal/auth"
)

var refusals = map[codes.Code]struct {
	status int
	title  string
}{
	codes.Unauthenticated:   {http.StatusUnauthorized, "Sign in"},
	codes.PermissionDenied:  {http.StatusForbidden, "Not allowed"},
	codes.NotFound:          {http.StatusNotFound, "Not found"},
	codes.InvalidArgument:   {http.StatusBadRequest, "This cannot be shown"},
	codes.OutOfRange:        {http.StatusBadRequest, "This is too much for a page"},
	codes.ResourceExhausted: {http.StatusTooManyRequests, "Too many requests"},
	codes.Unavailable:       {http.StatusServiceUnavailable, "The server cannot answer now"},
	codes.Canceled:          {http.StatusRequestTimeout, "The request was cancelled"},
}

// refusalPage is the page for an error. Where another token would help, it is the sign-in form.
type refusalPage struct {
	frame
	Message string
	// Next is where signing in leads.
	Next   string
	SignIn bool
}

// refuse shows an error. scope is nil if the caller was not admitted.
func (s *site) refuse(w http.ResponseWriter, r *http.Request, scope *auth.Scope, why *status.Status, asPage bool) {
	refusal, ok := refusals[why.Code()]
	if !ok {
		refusal.status, refusal.title = http.StatusInternalServerError, "The server failed"
		s.Log.Error("cannot serve a page", "path", r.URL.Path, "error", why.Message())
	}
	page := &refusalPage{
		frame:   s.frame(r, scope, address{Root: rootOf(r)}, refusal.title),
		Message: sentence(why.Message()), Next: r.URL.RequestURI(),
	}
	switch why.Code() {
	case codes.Unauthenticated:
		w.Header().Set("WWW-Authenticate", `Bearer realm="churn-server"`)
		page.SignIn, page.Anonymous = !throughUI(r), true
	case codes.PermissionDenied:
		page.SignIn = !throughUI(r)
	}
	if r.Method == http.MethodPost {
		page.Next = r.PostFormValue("next")
	} else if why.Message() == status.Convert(auth.ErrNoCredential).Message() {
		page.Message = ""
	}
	if !asPage || render(w, refusal.status, "refusal.tmpl", page) != nil {
		http.Error(w, why.Message(), refusal.status)
	}
}

func (s *site) signInForm(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	if s.Guard.Open || throughUI(r) {
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return nil
	}
	page := &refusalPage{frame: s.frame(r, nil, address{Root: rootOf(r)}, "Sign in"), Next: "/", SignIn: true}
	page.Anonymous = !page.SignOut
	return render(w, http.StatusOK, "refusal.tmpl", page)
}

func (*site) unknown(http.ResponseWriter, *http.Request, *auth.Scope) error {
	return status.Error(codes.NotFound, "there is no page at this address")
}

func (s *site) crossOrigin(w http.ResponseWriter, r *http.Request) {
	r.Body = http.NoBody
	s.refuse(w, r, nil, status.New(codes.PermissionDenied, "this form came from another site"), true)
}

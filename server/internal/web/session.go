package web

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/session"
)

const cookieName = "__Host-churn-session"

// sessionToken returns what the browser signed in with, or "". It is checked anew at each request.
func (s *site) sessionToken(r *http.Request) (token string, err error) {
	if cookie, missing := r.Cookie(cookieName); missing == nil {
		token, err = s.Sessions.Token(cookie.Value)
	}
	return token, history.Status(err)
}

func setCookie(w http.ResponseWriter, id string, life time.Duration) {
	// Lax lets a link in an alert open signed in.
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: id, Path: "/", MaxAge: int(life.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

// ownPage matches what a browser cannot take for another site's address.
var ownPage = regexp.MustCompile(`^/[a-z?][\w/%?&=.:+~-]*$`)

func (s *site) signIn(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	if r.ParseForm() != nil {
		return status.Error(codes.InvalidArgument, "the form is damaged or too large: paste only the token")
	}
	token := strings.TrimSpace(r.PostFormValue("token"))
	scope, err := s.Guard.Admit(r.Context(), auth.Credential{Token: token}, auth.Read)
	if err != nil {
		return err
	}
	end, err := s.Quota.Begin(scope.Caller())
	if err != nil {
		return err
	}
	defer end()
	id, err := s.Sessions.Begin(token)
	if err != nil {
		return history.Status(err)
	}
	setCookie(w, id, session.Life)
	next := r.PostFormValue("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
	return nil
}

func (s *site) signOut(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	if cookie, err := r.Cookie(cookieName); err == nil {
		if err := s.Sessions.End(cookie.Value); err != nil {
			return history.Status(err)
		}
	}
	setCookie(w, "", -time.Second)
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

package web

import (
	"crypto/rand"
	"net/http"
	"regexp"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/server/internal/auth"
)

const (
	cookieName = "__Host-churn-session"
	// sessionLife lasts for one shift on call.
	sessionLife = 12 * time.Hour
	maxSessions = 1024
)

// sessions keeps tokens on the server. A cookie goes to every port of its host,
// so one that held the token would hand it to whatever else runs on localhost.
type sessions struct{ byID *lru.Cache[string, session] }

type session struct {
	token   string
	expires time.Time
}

func newSessions() *sessions {
	byID, _ := lru.New[string, session](maxSessions) // fails only for a size below one
	return &sessions{byID}
}

// token returns what the browser signed in with. It is checked anew at each request.
func (s *sessions) token(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		if found, ok := s.byID.Get(cookie.Value); ok && time.Now().Before(found.expires) {
			return found.token
		}
	}
	return ""
}

func setCookie(w http.ResponseWriter, id string, life time.Duration) {
	// Lax lets a link in an alert open signed in.
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: id, Path: "/", MaxAge: int(life.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

// ownPage matches what a browser cannot take for another site's address.
var ownPage = regexp.MustCompile(`^/[a-z]+[\w/%?&=.+~-]*$`)

func (s *site) signIn(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	if r.ParseForm() != nil {
		return status.Error(codes.InvalidArgument, "the form is damaged or too large: paste only the token")
	}
	token := strings.TrimSpace(r.PostFormValue("token"))
	if _, err := s.Guard.Admit(r.Context(), auth.Credential{Token: token}, auth.Read); err != nil {
		return err
	}
	id := rand.Text()
	s.sessions.byID.Add(id, session{token, time.Now().Add(sessionLife)})
	setCookie(w, id, sessionLife)
	next := r.PostFormValue("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
	return nil
}

func (s *site) signOut(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	if cookie, err := r.Cookie(cookieName); err == nil {
		s.sessions.byID.Remove(cookie.Value)
	}
	setCookie(w, "", -time.Second)
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

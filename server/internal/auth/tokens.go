package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/churnctl/churnctl/server/internal/reload"
)

const minTokenLength = 16

// tokenTable is keyed by hash, so that a look-up's duration tells nothing of a token.
type tokenTable map[[sha256.Size]byte]grant

// Tokens authenticates by a file of lines "TOKEN NAME RIGHT,... [[CLUSTER/]NAMESPACE,...]", and follows it.
func Tokens(log *slog.Logger, path string) (Authenticator, error) {
	table, err := reload.New(log, func(file [][]byte) (tokenTable, error) { return parseTokens(string(file[0])) }, path)
	if err != nil {
		return nil, err
	}
	return func(_ context.Context, c Credential) (Identity, error) {
		if g, ok := table.Get()[sha256.Sum256([]byte(c.Token))]; ok {
			return g, nil
		}
		return nil, nil
	}, nil
}

// parseTokens quotes nothing in its errors: with the columns swapped, any field may be the secret.
func parseTokens(text string) (tokenTable, error) {
	table := tokenTable{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		fields := strings.Fields(line)
		if comment := slices.IndexFunc(fields, func(f string) bool { return f[0] == '#' }); comment >= 0 {
			fields = fields[:comment]
		}
		if len(fields) == 0 {
			continue
		}
		g, err := parseGrant(fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		key := sha256.Sum256([]byte(fields[0]))
		if _, again := table[key]; again {
			return nil, fmt.Errorf("line %d: the token is on an earlier line too", i+1)
		}
		table[key] = g
	}
	return table, nil
}

func parseGrant(fields []string) (grant, error) {
	if len(fields) != 3 && len(fields) != 4 {
		return grant{}, errors.New("want TOKEN NAME RIGHT,... and optionally [CLUSTER/]NAMESPACE,..., with no space after a comma")
	}
	if len(fields[0]) < minTokenLength {
		return grant{}, fmt.Errorf("a token needs at least %d characters; make one with: openssl rand -hex 16", minTokenLength)
	}
	if !utf8.ValidString(fields[1]) {
		return grant{}, errors.New("the name is not UTF-8")
	}
	g := grant{
		user:   fields[1],
		advice: "use another token, or change this one's line in the server's token file, where CLUSTER/* in the fourth column names a cluster",
	}
	for name := range strings.SplitSeq(fields[2], ",") {
		if !slices.Contains(Rights, Right(name)) {
			return grant{}, fmt.Errorf("the third column takes rights from %v, with no space after a comma", Rights)
		}
		g.rights = append(g.rights, Right(name))
	}
	if len(fields) == 3 {
		g.areas = defaultAreas(g.rights)
		return g, nil
	}
	for text := range strings.SplitSeq(fields[3], ",") {
		a, ok := parseArea(text)
		if !ok {
			return grant{}, errors.New("name each namespace as NAMESPACE or CLUSTER/NAMESPACE, where either part of the latter may be *")
		}
		for _, right := range g.rights {
			switch {
			case a.namespace != wildcard && !right.namespaced():
				return grant{}, fmt.Errorf("the right %q cannot be limited to namespaces; a cluster is spelled CLUSTER/*", right)
			case a.cluster != wildcard && !right.perCluster():
				return grant{}, fmt.Errorf("the right %q cannot be limited to clusters", right)
			}
		}
		g.areas = append(g.areas, a)
	}
	return g, nil
}

// GenerateTokens returns the path of dir's token file. If there is none it
// creates one, and beside it a NAME.token file for each line.
func GenerateTokens(dir string) (string, error) {
	path := filepath.Join(dir, "tokens")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	table := "# TOKEN NAME RIGHT,... [[CLUSTER/]NAMESPACE,...]\n# Changes take effect at once.\n"
	for _, role := range [][2]string{{"agent", "write"}, {"reader", "read"}, {"metrics", "metrics"}, {"admin", "read,write,silence,backup,metrics"}} {
		token := rand.Text()
		table += fmt.Sprintf("%s %s %s\n", token, role[0], role[1])
		if err := reload.Write(filepath.Join(dir, role[0]+".token"), []byte(token+"\n")); err != nil {
			return "", err
		}
	}
	return path, reload.Write(path, []byte(table))
}

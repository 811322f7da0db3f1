package redact

import (
	"strconv"
	"strings"
	"testing"
)

// files are configuration as people write it, with a credential at each §.
var files = []string{
	"password            = \"§\"\n",
	"password\t= §\n",
	"{\n\t\"tokens\": [\n\t\t\"§\",\n\t\t\"§\"\n\t]\n}\n",
	"{\n\"tokens\": [\n\"§\"\n]\n}\n",
	"passwords: # users\n  admin: §\n",
	"passwords: &shared\n  admin: §\n",
	"passwords: !!map &shared # users\n  admin: §\n",
	"passwords:\r\n  admin: §\r\n",
	"passwords:\n# ops\n  admin: §\n# dev\n\n  user: §\n",
	"password: | # old\n  §\n",
	"password: |2-\n  §\n",
	"password: >+\n  §\n",
	"password: !!binary |\n  §\n",
	"password: &§\n",
	"password: #§\n",
	"password:\n  §\n",
	"password:\n  # old\n  \"a §\"\n",
	"tokens:\n  [§, §]\n",
	"passwords:\n  {admin: §}\n",
	"env:\n- name: DB_PASSWORD # db\n  value: §\n",
	"env:\n- name: DB_PASSWORD\n  # from the vault\n# ask first\n  value: §\n",
	"env:\n- value: a,§ # old\n  # db\n  name: DB_PASSWORD\n",
	"password={noop}§\n",
	"dsn: Server=db;Password={§};\n",
	"password=[a]§\n",
	"password=a: §\n",
	"'password' => '§',\n",
	"password = \"\"\"§\"\"\"\n",
	"password = '''\n§\n'''\n",
	"<password><![CDATA[<§>]]></password>\n",
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	r := Random()
	for _, file := range files {
		file = strings.ReplaceAll(file, "§", secret) + "# note: stays\nhost: stays\n"
		for _, text := range []string{file, `{"data":{"config":` + strconv.Quote(file) + "}}"} {
			if got := r.Text(text); strings.Contains(got, secret) || strings.Count(got, "stays") != 2 || r.Text(got) != got {
				t.Errorf("Text(%q) = %q", text, got)
			}
		}
	}
}

func TestJoinedErrorsKeepTheirCauses(t *testing.T) {
	r := Random()
	for _, text := range []string{
		"credentials: NoCredentialProviders: §\ncaused by: EnvAccessKeyNotFound",
		"spec.size: Invalid value\nspec.auth.password: Required value: §",
		"token: Operation cannot be fulfilled on widgets \"a\": §\nstatus: update failed",
		"failed to get token:\n  §\n",
	} {
		const cause = "the object has been modified"
		if got := r.Text(strings.ReplaceAll(text, "§", cause)); !strings.Contains(got, cause) {
			t.Errorf("Text(%q) = %q", text, got)
		}
	}
}

// Each piece makes Text look ahead and find nothing. The speed must not fall with the size.
func BenchmarkLookAhead(b *testing.B) {
	r := Random()
	for _, piece := range []string{"sk-a/", "token: #\n#", "token:\n#\n", "value: a\n", "token=\"\"\"", "<a><![CDATA[", "tokens:[a,"} {
		for _, size := range []int{64 << 10, 640 << 10} {
			s := strings.Repeat(piece, size/len(piece))
			b.Run(strconv.Quote(piece)+"/"+strconv.Itoa(size), func(b *testing.B) {
				b.SetBytes(int64(len(s)))
				for b.Loop() {
					r.Text(s)
				}
			})
		}
	}
}

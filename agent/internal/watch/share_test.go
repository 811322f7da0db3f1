package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestLargeObjectsDoNotHideASmallFight(t *testing.T) {
	c, ns := plane(t)
	bulk := ns + "-bulk"
	must(t, c.CreateNamespace(t.Context(), bulk))
	const large, rounds = 10, 16
	for i := range large {
		object := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)},
			Data:       map[string]string{"text": strings.Repeat("some words ", 80_000)},
		}
		_, err := c.Client.CoreV1().ConfigMaps(bulk).Create(t.Context(), object, metav1.CreateOptions{})
		must(t, err)
	}
	createConfigMap(t, ns, "small")
	p := start(t, Options{Config: c.Config()})
	// The fight begins when the large objects are hot already, and goes on until they have overdrawn the budget.
	fought, bare := 0, func() (n int) {
		for _, change := range p.changes(bulk, "0") {
			if change.GetDetail() != churnv1.Change_DETAIL_FULL {
				n++
			}
		}
		return n
	}
	round := 0
	for deadline := time.Now().Add(2 * time.Minute); round < rounds || bare() < 4; round++ {
		if time.Now().After(deadline) {
			t.Skip("this machine cannot write fast enough to overdraw the budget")
		}
		for i := range large {
			editConfigMap(t, bulk, fmt.Sprint(i))
		}
		if round >= 3 {
			editConfigMap(t, ns, "small")
			fought++
		}
	}
	testutil.Eventually(t, "every change", func() bool {
		return len(p.changes(ns, "small")) == fought && len(p.changes(bulk, fmt.Sprint(large-1))) == round
	})
	whole := 0
	for _, change := range p.changes(ns, "small") {
		if change.GetDetail() == churnv1.Change_DETAIL_FULL {
			whole++
		}
	}
	// The first change has nothing to be compared with. Each replaced full watch may cost one more.
	if t.Logf("%d of %d small changes were compared whole", whole, fought); whole < fought-3 {
		t.Fail()
	}
}

package agent

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnUnchangedValueNeverReachesTheServer(t *testing.T) {
	t.Parallel()
	const plain = "no pattern knows me"
	w := operator("unchanged", "shop")
	w.Template.Annotations = map[string]string{"note": plain}
	deploy(t, w)
	maps := lab.Client.CoreV1().ConfigMaps("unchanged")
	hot := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "hot"}, Data: map[string]string{"license": plain}}
	hot = must(maps.Create(t.Context(), hot, metav1.CreateOptions{}))(t)

	o := CaptureOptions{Namespace: "unchanged", Workloads: []string{"deploy/shop"}, Duration: 4 * time.Second}
	all, _ := capture(t.Context(), t, o, func() {
		for i := range 10 {
			hot.Data["turn"] = strconv.Itoa(i)
			hot = must(maps.Update(t.Context(), hot, metav1.UpdateOptions{}))(t)
			time.Sleep(100 * time.Millisecond)
		}
	})

	wantWords(t, fmt.Sprint(all.objects()), "Pod/shop-", "Deployment/shop", "ConfigMap/hot")
	for _, r := range all {
		if bytes.Contains(must(proto.Marshal(r))(t), []byte(plain)) {
			t.Errorf("the value is in %.300v", r)
		}
	}
}

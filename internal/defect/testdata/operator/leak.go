package operator

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func addsHandlers(informer cache.SharedInformer) {
	for {
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{}) // defect: handler-each-turn
		time.Sleep(time.Second)                                            // at: handler-each-turn
	}
}

func addsOneHandler(informer cache.SharedInformer) {
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{})
	for {
		time.Sleep(time.Second) // at: handler-once
	}
}

func looksOnce(source cache.Watcher) {
	events, _ := source.Watch(metav1.ListOptions{})
	defer events.Stop()
	<-events.ResultChan()
}

func keepsLooking(source cache.Watcher) {
	for {
		looksOnce(source) // at: watch-stopped
	}
}

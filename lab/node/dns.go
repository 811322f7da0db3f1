//go:build linux

package main

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/churnctl/churnctl/lab/cluster"
)

const clusterDomain = "cluster.local"

// serveDNS stands in for CoreDNS, and knows only the Services that have an address.
func serveDNS(client kubernetes.Interface) error {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(cluster.RealHost, "53"))
	if err != nil {
		return err
	}
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
				continue
			}
			reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
			reply.RCode, reply.Answers = resolve(client, query.Questions[0])
			if packed, err := reply.Pack(); err == nil {
				_, _ = conn.WriteTo(packed, from) // The client asks again.
			}
		}
	}()
	return nil
}

func resolve(client kubernetes.Interface, question dnsmessage.Question) (dnsmessage.RCode, []dnsmessage.Resource) {
	host, inCluster := strings.CutSuffix(question.Name.String(), ".svc."+clusterDomain+".")
	labels := strings.Split(host, ".")
	if !inCluster || len(labels) != 2 {
		return dnsmessage.RCodeNameError, nil
	}
	service, err := client.CoreV1().Services(labels[1]).Get(context.Background(), labels[0], metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return dnsmessage.RCodeNameError, nil
	} else if err != nil {
		return dnsmessage.RCodeServerFailure, nil
	}
	address, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil || question.Type != dnsmessage.TypeA {
		return dnsmessage.RCodeSuccess, nil
	}
	return dnsmessage.RCodeSuccess, []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: address.As4()},
	}}
}

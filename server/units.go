package server

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

const day = 24 * time.Hour

// size is a flag that takes Kubernetes quantities, with or without a final B.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return resource.NewQuantity(int64(*s), resource.BinarySI).String() }

func (s *size) Set(text string) error {
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(text, "B"))
	// To Kubernetes "500m" is half a byte, which nobody means.
	if err != nil || quantity.Sign() < 0 || strings.ContainsAny(text, "mun") {
		return errors.New("want a size such as 500Mi or 8Gi")
	}
	*s = size(quantity.Value())
	return nil
}

// days is a duration flag that also takes whole days.
type days time.Duration

func (d *days) Type() string { return "duration" }

func (d *days) String() string {
	if duration := time.Duration(*d); duration%day != 0 {
		return duration.String()
	}
	return fmt.Sprintf("%dd", time.Duration(*d)/day)
}

func (d *days) Set(text string) error {
	if count, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(count, 10, 16); err == nil {
			text = fmt.Sprintf("%dh", 24*n)
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("want a duration such as 36h or 7d")
	}
	*d = days(duration)
	return nil
}

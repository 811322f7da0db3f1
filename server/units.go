package server

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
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

// days is a duration flag that also takes days and weeks.
type days model.Duration

func (d *days) Type() string { return "duration" }

func (d *days) String() string {
	// model.Duration would print 14 days as 2w.
	if duration := time.Duration(*d); duration%day == 0 {
		return fmt.Sprintf("%dd", duration/day)
	}
	return model.Duration(*d).String()
}

func (d *days) Set(text string) error {
	if (*model.Duration)(d).Set(text) != nil {
		return errors.New("want a duration in whole units, such as 36h, 7d or 1d12h")
	}
	return nil
}

package interrupt

import (
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestFirstSignalEndsTheCaptureAndSecondQuits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h Handler
		signals := make(chan os.Signal)
		command, stop := h.Listen(t.Context(), signals)
		defer stop()
		capture, release := h.Absorb(command)
		defer release()

		signals <- os.Interrupt
		signals <- os.Interrupt // As timeout(1) repeats it.
		synctest.Wait()
		if capture.Err() == nil || command.Err() != nil {
			t.Fatalf("after one signal: capture %v, command %v", capture.Err(), command.Err())
		}
		time.Sleep(time.Second)
		signals <- os.Interrupt
		synctest.Wait()
		if command.Err() == nil {
			t.Error("the second signal did not quit")
		}
	})
}

func TestSignalAfterTheCaptureQuits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h Handler
		signals := make(chan os.Signal)
		command, stop := h.Listen(t.Context(), signals)
		defer stop()
		_, release := h.Absorb(command)
		release()

		signals <- os.Interrupt
		synctest.Wait()
		if command.Err() == nil {
			t.Error("the signal did not quit")
		}
	})
}

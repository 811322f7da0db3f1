package cli

import (
	"io"
	"os"
	"testing"
	"testing/synctest"
)

func TestInterruptQuitsWhileStandardInputIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, writer := io.Pipe()
		defer writer.Close()
		signals := make(chan os.Signal, 1)
		go func() {
			synctest.Wait()
			signals <- os.Interrupt
		}()
		if code := newApp(stdin, io.Discard, io.Discard).run([]string{"analyze", "-"}, signals); code != exitInterrupted {
			t.Errorf("exit code %d", code)
		}
	})
}

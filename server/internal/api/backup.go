package api

import (
	"bytes"
	"slices"

	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/history"
)

type backup struct {
	churnv1.UnimplementedBackupServiceServer
	store Store
}

func (s *backup) Backup(_ *churnv1.BackupRequest, stream churnv1.BackupService_BackupServer) error {
	return history.Status(s.store.Backup(backupWriter{stream}))
}

type backupWriter struct {
	stream churnv1.BackupService_BackupServer
}

func (w backupWriter) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, protocol.ChunkBytes) {
		// gRPC may use a message after Send returns.
		if err := w.stream.Send(&churnv1.BackupResponse{Data: bytes.Clone(part)}); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

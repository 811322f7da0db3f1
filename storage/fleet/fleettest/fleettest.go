//go:build linux

// Package fleettest runs real SeaweedFS and PostgreSQL servers on loopback.
package fleettest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/internal/testutil"
)

const (
	// BucketName is the one bucket, which stores share by their prefixes.
	BucketName = "churn"
	// nobody runs PostgreSQL when the tests run as root, which it refuses.
	nobody = 65534
)

// Servers is a bucket's server and a database's.
type Servers struct {
	S3, Postgres *Server
	// Bucket and Database are the addresses of an empty store.
	Bucket, Database string
	// Endpoint is the URL of the bucket's server, and Password that of both.
	Endpoint, Password string

	dir, postgres string
	// sockets are those that SeaweedFS makes outside its folder.
	sockets []string
}

// Start starts both servers, until the test ends.
func Start(t testing.TB) *Servers {
	t.Helper()
	testutil.Program(t, "weed")
	testutil.Program(t, "postgres")
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// New starts both servers, from the programs on PATH.
func New() (_ *Servers, err error) {
	s := &Servers{Password: rand.Text()}
	if s.dir, err = os.MkdirTemp("", "fleet"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	ports, err := freePorts(9)
	if err != nil {
		return nil, err
	}
	bucket := make(chan error)
	go func() { bucket <- s.startS3(ports[1:]) }()
	if err := errors.Join(s.startPostgres(ports[0]), <-bucket); err != nil {
		return nil, err
	}
	s.Bucket, s.Database, err = s.NewStore()
	return s, err
}

// Close kills the servers and removes their data.
func (s *Servers) Close() {
	s.S3.Kill()
	s.Postgres.Kill()
	for _, path := range append(s.sockets, s.dir) {
		os.RemoveAll(path)
	}
}

// Env returns the variables with which a program reaches the bucket, and looks for no other credentials.
func (s *Servers) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ENDPOINT_URL_S3=", "AWS_ACCESS_KEY_ID=churn", "AWS_SECRET_ACCESS_KEY=" + s.Password,
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv sets Env in this process, until the test ends.
func (s *Servers) Setenv(t testing.TB) {
	for _, variable := range s.Env() {
		key, value, _ := strings.Cut(variable, "=")
		t.Setenv(key, value)
	}
}

// NewStore returns the addresses of another empty store on the same servers.
func (s *Servers) NewStore() (bucket, database string, err error) {
	name := "store_" + strings.ToLower(rand.Text())
	return "s3://" + BucketName + "/" + name, s.postgres + "&search_path=" + name, s.exec("create schema " + name)
}

// Client returns a client of the bucket's server.
func (s *Servers) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("churn", s.Password, ""),
	})
}

func (s *Servers) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.postgres)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func (s *Servers) startPostgres(port string) error {
	program, err := exec.LookPath("postgres")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return err
	}
	dir := filepath.Join(s.dir, "postgres")
	data, password := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	err = errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(password, []byte(s.Password), 0o600))
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = errors.Join(err, os.Chmod(s.dir, 0o711), os.Chown(dir, nobody, nobody), os.Chown(password, nobody, nobody))
	}
	if err != nil {
		return err
	}
	initdb := exec.Command(filepath.Join(filepath.Dir(program), "initdb"), "--no-sync", "--no-locale", "--encoding=UTF8",
		"--auth=scram-sha-256", "--username=churn", "--pwfile="+password, data)
	initdb.Dir, initdb.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb (as root, it must be installed where any user can read it): %w\n%s", err, out)
	}
	s.postgres = fmt.Sprintf("postgres://churn:%s@127.0.0.1:%s/postgres?sslmode=disable", s.Password, port)
	s.Postgres = &Server{dir: dir, user: user, ready: func() error { return s.exec("select") }, command: []string{
		program, "-D", data, "-p", port, "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=",
		// A killed server leaves nothing behind in /dev/shm.
		"-c", "dynamic_shared_memory_type=mmap", "-c", "max_connections=200",
	}}
	return s.Postgres.Start()
}

func (s *Servers) startS3(ports []string) error {
	dir := filepath.Join(s.dir, "s3")
	identities := fmt.Sprintf(`{"identities": [{"name": "churn", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "churn", "secretKey": %q}]}]}`, s.Password)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600)); err != nil {
		return err
	}
	command := []string{
		"weed", "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.electionTimeout=400ms", "-master.heartbeatInterval=100ms", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.config=s3.json", "-s3.iam=false", "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		command = append(command, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
		s.sockets = append(s.sockets, "/tmp/seaweedfs-"+part+"-grpc-"+ports[2*i+1]+".sock")
	}
	s.Endpoint = "http://127.0.0.1:" + ports[0]
	s.S3 = &Server{dir: dir, command: command, ready: func() error {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		client, bucket := s.Client(), aws.String(BucketName)
		if _, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket}); err != nil {
			if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}); err != nil {
				return err
			}
		}
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: aws.String("ready"), Body: strings.NewReader(strings.Repeat("ready", 1000))})
		return err
	}}
	return s.S3.Start()
}

func freePorts(n int) (ports []string, err error) {
	// Below the range that the kernel hands out, no outgoing connection takes a port while its server is down.
	for tries := 0; len(ports) < n && tries < 1000; tries++ {
		port := fmt.Sprint(20000 + mathrand.IntN(10000))
		var l net.Listener
		if l, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			defer l.Close()
			ports = append(ports, port)
		}
	}
	return ports, err
}

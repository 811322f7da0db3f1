package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

const (
	// attempts applies unless AWS_MAX_ATTEMPTS is set. The SDK backs off between them, at random.
	attempts = 5
	// pageKeys is the most that S3 lists or deletes at once.
	pageKeys = 1000
	// slowestBytes a second is the least that a large transfer must achieve.
	slowestBytes = 1 << 20
)

var errNoObject = errors.New("no such object")

// bucket is the part of an S3 bucket below a prefix.
type bucket struct {
	client       *s3.Client
	name, prefix string
	patience     time.Duration
	traffic
}

func openBucket(ctx context.Context, address string, p *pace) (*bucket, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.Port() != "" || strings.ContainsAny(address, "@?#") {
		return nil, errors.New("the bucket's address is not s3://NAME/PREFIX: a server other than AWS's goes in AWS_ENDPOINT_URL, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS_* settings: %w", err)
	}
	b := &bucket{name: u.Host, prefix: strings.TrimLeft(strings.Trim(u.Path, "/")+"/", "/"), patience: p.patience, traffic: newTraffic()}
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		// Other makers' servers seldom have a host name for each bucket, or regions.
		if o.UsePathStyle = o.BaseEndpoint != nil; o.UsePathStyle && o.Region == "" {
			o.Region = "us-east-1"
		}
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts, r.MaxBackoff, r.RateLimiter = attempts, p.backoff, ratelimit.None
		})
	})
	if b.client.Options().Region == "" {
		return nil, errors.New("the bucket's region is unknown: set AWS_REGION, or AWS_ENDPOINT_URL for a server other than AWS's")
	}
	return b, nil
}

func (b *bucket) String() string { return "s3://" + b.name + "/" + strings.TrimSuffix(b.prefix, "/") }

// explain gives an error that has outlasted the retries its sentinel.
func (b *bucket) explain(ctx context.Context, err error) error {
	var code string
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code = refusal.ErrorCode()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case code == "NoSuchKey":
		return errNoObject
	case code == "InvalidRange":
		return fmt.Errorf("%w: the object is cut short", wire.ErrMalformed)
	case code == "NoSuchBucket":
		return fmt.Errorf("%w: the bucket %s does not exist: create it", storage.ErrUnavailable, b.name)
	}
	return fmt.Errorf("%w: %s: %s", storage.ErrUnavailable, b, err.Error())
}

func (b *bucket) put(ctx context.Context, key string, data []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key), Body: bytes.NewReader(data)}, b.timed(int64(len(data))))
	return b.explain(ctx, err)
}

// get returns an object's bytes from one offset up to another, or all if both are zero.
func (b *bucket) get(ctx context.Context, key string, from, to int64) ([]byte, error) {
	in := &s3.GetObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + key)}
	if to > 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-%d", from, to-1))
	}
	// A range has no checksum of S3's, and segments have their own.
	out, err := b.client.GetObject(ctx, in, b.timed(to-from), func(o *s3.Options) {
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	if err != nil {
		return nil, b.explain(ctx, err)
	}
	defer out.Body.Close()
	data, err := readAll(out.Body, to-from)
	if err == nil && to > 0 && int64(len(data)) != to-from {
		return nil, fmt.Errorf("%w: the object is cut short", wire.ErrMalformed)
	}
	return data, b.explain(ctx, err)
}

// list passes the keys in a folder to visit, a page at a time.
func (b *bucket) list(ctx context.Context, folder string, visit func(keys []string) error) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: aws.String(b.prefix + folder)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, b.timed(0))
		if err != nil {
			return b.explain(ctx, err)
		}
		keys := column(page.Contents, func(o types.Object) string { return strings.TrimPrefix(aws.ToString(o.Key), b.prefix) })
		if err := visit(keys); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) delete(ctx context.Context, keys []string) error {
	for page := range slices.Chunk(keys, pageKeys) {
		objects := column(page, func(key string) types.ObjectIdentifier {
			return types.ObjectIdentifier{Key: aws.String(b.prefix + key)}
		})
		out, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)}}, b.timed(0))
		// The request succeeds even if some of its keys fail.
		if err == nil && len(out.Errors) > 0 {
			err = fmt.Errorf("%d objects were not deleted: %s", len(out.Errors), aws.ToString(out.Errors[0].Code))
		}
		if err != nil {
			return b.explain(ctx, err)
		}
	}
	return nil
}

// timed limits each attempt of a request that moves so many bytes.
func (b *bucket) timed(size int64) func(*s3.Options) {
	return func(o *s3.Options) {
		o.HTTPClient = attempt{o.HTTPClient, b.patience + time.Duration(size/slowestBytes)*time.Second, size, b.traffic}
	}
}

// attempt reads a whole response in time or fails. So the SDK also retries
// one whose body stalls or breaks off, which it would leave to its caller.
type attempt struct {
	client s3.HTTPClient
	limit  time.Duration
	size   int64
	traffic
}

func (a attempt) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), a.limit)
	defer cancel()
	resp, err := a.client.Do(req.WithContext(ctx))
	var body []byte
	if err == nil {
		body, err = readAll(resp.Body, min(a.size, resp.ContentLength))
		resp.Body.Close()
	}
	if err != nil {
		a.count(req, "none", 0)
		return nil, err
	}
	a.count(req, fmt.Sprint(resp.StatusCode), len(body))
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func readAll(r io.Reader, expected int64) ([]byte, error) {
	b := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	_, err := b.ReadFrom(r)
	return b.Bytes(), err
}

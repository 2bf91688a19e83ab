package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"rollrank/lua"
)

var errRights = errors.New("the Redis user lacks rights")

// IsAccessDenied reports a failure that waiting will not cure: wrong credentials,
// too few rights, or a certificate that is not trusted.
func IsAccessDenied(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || redis.IsAuthError(err) || redis.IsPermissionError(err) || errors.Is(err, errRights)
}

// checkRights comes before any change, so that an upgrade which lacks a right leaves the older instances running.
func (sh *Shard) checkRights(ctx context.Context) error {
	refused, err := sh.Store.Call(ctx, lua.CheckRights, []string{sh.Keys.State()}).StringSlice()
	if len(refused) > 0 {
		return fmt.Errorf("%w: grant them with ACL SETUSER <user> +%s", errRights, strings.ToLower(strings.Join(refused, " +")))
	}
	return err
}

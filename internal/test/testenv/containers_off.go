//go:build !containers

package testenv

// The Docker client is large, so only the containers tag links it into tests.

func startRedisContainer(T, int, string) redisProcess { return nil }
func startKafkaContainer(T) []string                  { return nil }
func removeContainers(string)                         {}

//go:build !containers

package testenv

// The Docker client is large, so only the containers tag links it into tests.
const useContainers = false

func startRedisContainer(T, int, string) redisProcess { panic("built without the containers tag") }
func startKafkaContainer(T) []string                  { panic("built without the containers tag") }

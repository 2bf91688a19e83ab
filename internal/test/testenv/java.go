package testenv

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

//go:embed pom.xml
var kafkaPOM string

// Looking on the PATH is not enough: macOS has a java command
// even where it has no Java.
var hasJava = sync.OnceValue(func() bool {
	output, _ := exec.Command("java", "--version").Output()
	var vendor string
	var major int
	_, _ = fmt.Sscanf(string(output), "%s %d", &vendor, &major)
	return major >= 17
})

// kafkaLibs is the folder of Kafka's jars, which Maven fetches on first use.
// The error says why this machine cannot run Kafka.
func kafkaLibs(t T) (string, error) {
	t.Helper()
	if !hasJava() {
		return "", errors.New("there is no Java 17 or later")
	}
	if dir := os.Getenv(EnvKafkaLibs); dir != "" {
		return dir, nil
	}
	dir := filepath.Join(Root(t), ".cache", fmt.Sprintf("kafka-%.4x", sha256.Sum256([]byte(kafkaPOM))))
	if exists(dir) {
		return dir, nil
	}
	maven, err := exec.LookPath("mvn")
	if err != nil {
		return "", fmt.Errorf("there is no Maven to fetch Kafka (install it, or set %s to the libs folder of a Kafka 4 download)", EnvKafkaLibs)
	}
	createOnce(t, dir, func(draft string) {
		t.Logf("fetching Apache Kafka into %s", dir)
		Output(t, exec.Command(maven, "--batch-mode", "--quiet", "--file", WriteFile(t, "pom.xml", kafkaPOM),
			"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DoutputDirectory="+draft))
	})
	return dir, nil
}

// KafkaTool is a command that runs a class of Apache Kafka's, such as
// org.apache.kafka.tools.consumer.group.ConsumerGroupCommand. Without Java it
// acts as Tool does.
func KafkaTool(t T, class string, args ...string) *exec.Cmd {
	t.Helper()
	libs, err := kafkaLibs(t)
	if err != nil {
		missing(t, err.Error())
	}
	return exec.Command("java", slices.Concat([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(libs, "*"), class,
	}, args)...)
}

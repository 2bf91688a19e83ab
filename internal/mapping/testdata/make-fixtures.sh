#!/bin/sh
# Writes the .bin fixtures with encoders that are not ours: Apache Avro's Java
# library and protoc. Needs Java 17, Maven, and protoc with its include files.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>rollrank</groupId><artifactId>fixtures</artifactId><version>0</version>
  <dependencies><dependency>
    <groupId>org.apache.avro</groupId><artifactId>avro</artifactId><version>1.12.2</version>
  </dependency></dependencies>
</project>
POM
mvn -q -f "$work/pom.xml" dependency:copy-dependencies -DoutputDirectory="$work/jars"
(cd avro && java -cp "$work/jars/*" Write.java)

encode() {
	protoc -I protobuf -I ../payload/imports --encode="$1" gift.proto <"protobuf/$2.txtpb" >"protobuf/$2.bin"
}
encode live.Gift gift
encode live.Gift patch
encode live.Envelope.Tip tip

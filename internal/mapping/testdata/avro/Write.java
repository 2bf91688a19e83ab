import java.io.*;
import java.math.BigDecimal;
import java.time.*;
import java.util.*;
import org.apache.avro.*;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.*;
import org.apache.avro.io.*;

/** Writes the .bin files beside it with Apache Avro's own encoder. */
public class Write {
    public static void main(String[] args) throws IOException {
        Schema v1 = new Schema.Parser().parse(new File("gift_v1.avsc"));
        Schema.Parser parser = new Schema.Parser();
        Schema user = parser.parse(new File("user.avsc"));
        Schema v2 = parser.parse(new File("gift_v2.avsc"));
        Schema kind = v2.getField("kind").schema(), part = v2.getField("parts").schema().getElementType();

        write("gift_v1.bin", false, record(v1, "0b7e6c1e-5a52-4f0e-9d53-7f3c2a1b9e10", "anchor-12345", 520L,
            Instant.parse("2023-12-25T00:00:00.100Z")));
        GenericRecord gift = record(v2, Instant.parse("2023-12-25T00:00:01.000002Z"),
            record(user, Long.MAX_VALUE, "\u89c2\u4f17\u7532", record(user, Long.MIN_VALUE, null, null)), null,
            new GenericData.EnumSymbol(kind, "PAID"), new BigDecimal("2.55"), new BigDecimal("-1234.500000000000000001"),
            0.1f, 0.007, true, LocalDate.parse("2023-12-25"), LocalDateTime.parse("2023-12-25T08:00:00.5"),
            UUID.fromString("123e4567-e89b-12d3-a456-426614174000"), new TreeMap<>(Map.of("app", "ios", "room", "9")),
            List.of(record(part, new GenericData.EnumSymbol(kind, "FREE"), 4), record(part, new GenericData.EnumSymbol(kind, "PAID"), 6)),
            UUID.fromString("5f0c7b0e-0000-4000-8000-000000000002"), "anchor-12345", -20L);
        write("gift_v2.bin", false, gift);
        write("gift_v2_blocks.bin", true, gift);
    }

    static GenericRecord record(Schema schema, Object... values) {
        GenericRecord record = new GenericData.Record(schema);
        for (int i = 0; i < values.length; i++) record.put(i, values[i]);
        return record;
    }

    static void write(String name, boolean sizedBlocks, GenericRecord record) throws IOException {
        GenericData data = new GenericData();
        List.of(new Conversions.DecimalConversion(), new Conversions.UUIDConversion(), new TimeConversions.DateConversion(),
            new TimeConversions.TimestampMillisConversion(), new TimeConversions.TimestampMicrosConversion(),
            new TimeConversions.LocalTimestampMillisConversion()).forEach(data::addLogicalTypeConversion);
        try (OutputStream out = new FileOutputStream(name)) {
            EncoderFactory factory = EncoderFactory.get();
            Encoder encoder = sizedBlocks ? factory.blockingBinaryEncoder(out, null) : factory.binaryEncoder(out, null);
            new GenericDatumWriter<>(record.getSchema(), data).write(record, encoder);
            encoder.flush();
        }
    }
}

import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.connect.data.Struct;

/**
 * Takes row changes from an embedded Debezium as Connect records, and writes them nowhere. Prints what they cost from
 * the first to the last, and the sum of their keys. With a count of 0, it only notes where the log ends.
 *
 * <p>usage: Changes PROPERTIES COUNT
 */
public class Changes {
    static final AtomicLong changes = new AtomicLong();
    static final AtomicLong keys = new AtomicLong();
    static volatile boolean hasBegun;
    static volatile double[] began;
    static volatile double[] ended;

    static double[] clocks() {
        long processor = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
        return new double[] {System.nanoTime() / 1e9, processor / 1e9};
    }

    static void take(Object value, long count) {
        hasBegun = true;
        if (!(value instanceof Struct change) || change.schema().field("after") == null) {
            return;
        }
        keys.addAndGet(change.getStruct("after").getInt64("id"));
        long taken = changes.incrementAndGet();
        if (taken == 1) {
            began = clocks();
        }
        if (taken == count) {
            ended = clocks();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Properties properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        properties.put("database.password", System.getenv("MYSQL_PWD"));
        long count = Long.parseLong(arguments[1]);
        try (var engine = DebeziumEngine.create(Connect.class)
                .using(properties)
                .using((isWell, message, cause) -> {
                    if (!isWell) {
                        System.err.println(message + ": " + cause);
                        Runtime.getRuntime().halt(1);
                    }
                })
                .notifying(event -> take(event.value().value(), count))
                .build()) {
            new Thread(engine).start();
            while (count == 0 ? !hasBegun : ended == null) {
                Thread.sleep(100);
            }
            // The engine notes its place a moment after it hands over a record.
            Thread.sleep(count == 0 ? 3000 : 0);
        }
        if (count > 0) {
            System.out.printf("{\"seconds\": %f, \"cpu_seconds\": %f, \"keys\": %d}%n",
                    ended[0] - began[0], ended[1] - began[1], keys.get());
        }
        System.exit(0);
    }
}

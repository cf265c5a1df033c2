import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.common.type.HiveDecimal;
import org.apache.hadoop.hive.ql.io.sarg.ConvertAstToSearchArg;
import org.apache.hadoop.hive.ql.io.sarg.PredicateLeaf;
import org.apache.hadoop.hive.ql.io.sarg.SearchArgumentFactory;
import org.apache.hadoop.hive.ql.parse.ASTNode;
import org.apache.hadoop.hive.ql.parse.BaseSemanticAnalyzer;
import org.apache.hadoop.hive.ql.parse.HiveParser;
import org.apache.hadoop.hive.ql.parse.ParseDriver;
import org.apache.hadoop.hive.serde2.AbstractSerDe;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StructField;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.shaded.com.fasterxml.jackson.databind.JsonNode;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hive.com.esotericsoftware.kryo.Kryo;
import org.apache.hive.com.esotericsoftware.kryo.io.Output;

/** Hive 3.1's own parser and readers, with no metastore: a request names the input format and the SerDe. */
public final class Hive {
    public static void main(String[] arguments) throws Exception {
        new Requests().serve((command, request) -> switch (command) {
            case "read" -> read(request);
            case "parse" -> literals(new ParseDriver().parse(request.get("sql").asText()));
            default -> throw new IllegalArgumentException(command);
        });
    }

    private static List<String> literals(ASTNode node) {
        var literals = new ArrayList<String>();
        if (node.getType() == HiveParser.StringLiteral) {
            literals.add(BaseSemanticAnalyzer.unescapeSQLString(node.getText()));
        }
        for (int child = 0; child < node.getChildCount(); child++) {
            literals.addAll(literals((ASTNode) node.getChild(child)));
        }
        return literals;
    }

    @SuppressWarnings({"unchecked", "deprecation"})
    private static List<List<String>> read(JsonNode request) throws Exception {
        var table = new Properties();
        request.get("properties").fields().forEachRemaining(pair -> table.put(pair.getKey(), pair.getValue().asText()));
        JobConf job = jobFor(table, request.get("location").asText());
        if (request.hasNonNull("wanted")) {
            pushDown(job, request.at("/wanted/0").asText(), request.at("/wanted/1").asText());
        }
        var format = (InputFormat<Object, Writable>) instance(request.get("input_format"), job);
        var serde = (AbstractSerDe) instance(request.get("serde"), job);
        serde.initialize(job, table);
        var inspector = (StructObjectInspector) serde.getObjectInspector();

        var rows = new ArrayList<List<String>>();
        for (InputSplit split : format.getSplits(job, 1)) {
            RecordReader<Object, Writable> reader = format.getRecordReader(split, job, Reporter.NULL);
            Object key = reader.createKey();
            for (Writable value = reader.createValue(); reader.next(key, value); ) {
                Object row = serde.deserialize(value);
                rows.add(inspector.getAllStructFieldRefs().stream()
                        .map(field -> text(field, inspector.getStructFieldData(row, field)))
                        .toList());
            }
            reader.close();
        }
        return rows;
    }

    /** What Hive's planner sets for `select *`. */
    private static JobConf jobFor(Properties table, String location) {
        var job = new JobConf();
        FileInputFormat.setInputPaths(job, new Path(location));
        table.stringPropertyNames().forEach(name -> job.set(name, table.getProperty(name)));
        String names = table.getProperty("columns");
        IntStream places = IntStream.range(0, names.split(",").length);
        job.set("hive.io.file.readcolumn.ids", places.mapToObj(String::valueOf).collect(Collectors.joining(",")));
        job.set("hive.io.file.readcolumn.names", names);
        job.set("hive.io.file.read.all.columns", "false");
        job.set("schema.evolution.columns", names);
        job.set("schema.evolution.columns.types", table.getProperty("columns.types"));
        return job;
    }

    /** What the planner adds for `where column = 'value'`, so that readers skip what their statistics rule out. */
    private static void pushDown(JobConf job, String column, String value) {
        var filter = SearchArgumentFactory.newBuilder().startAnd().equals(column, PredicateLeaf.Type.STRING, value);
        var bytes = new Output(1024, -1);
        new Kryo().writeObject(bytes, filter.end().build());
        job.set(ConvertAstToSearchArg.SARG_PUSHDOWN, Base64.getEncoder().encodeToString(bytes.toBytes()));
    }

    private static Object instance(JsonNode className, JobConf job) throws ClassNotFoundException {
        return ReflectionUtils.newInstance(Class.forName(className.asText()), job);
    }

    private static String text(StructField field, Object data) {
        var inspector = (PrimitiveObjectInspector) field.getFieldObjectInspector();
        Object value = data == null ? null : inspector.getPrimitiveJavaObject(data);
        if (value instanceof HiveDecimal decimal) {
            return decimal.toFormatString(inspector.scale());
        }
        if (value instanceof byte[] bytes) {
            return HexFormat.of().withUpperCase().formatHex(bytes);
        }
        return value == null ? null : value.toString();
    }
}

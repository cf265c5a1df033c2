import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Collections;
import org.apache.hadoop.shaded.com.fasterxml.jackson.databind.JsonNode;
import org.apache.hadoop.shaded.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.log4j.BasicConfigurator;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;

/** The Java end of jvm.py: one JSON request a line on stdin, one JSON answer a line on stdout. */
final class Requests {
    interface Handler {
        Object answer(String command, JsonNode request) throws Exception;
    }

    private final PrintStream answers = new PrintStream(System.out, true, UTF_8);

    /** Takes stdout for itself; whatever the libraries print goes to stderr. */
    Requests() {
        System.setOut(System.err);
        BasicConfigurator.configure();
        Logger.getRootLogger().setLevel(Level.WARN);
    }

    /** Ends the process when stdin ends, so that it cannot outlive the tests. */
    void serve(Handler handler) throws IOException {
        var json = new ObjectMapper();
        var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            JsonNode request = json.readTree(line);
            Object answer;
            try {
                answer = Collections.singletonMap("value", handler.answer(request.get("command").asText(), request));
            } catch (Throwable failure) {
                var trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                answer = Collections.singletonMap("error", trace.toString());
            }
            answers.println(json.writeValueAsString(answer));
        }
        Runtime.getRuntime().halt(0);
    }
}

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.protocol.HdfsConstants;
import org.apache.hadoop.hdfs.server.datanode.DataNodeFaultInjector;
import org.apache.hadoop.hdfs.server.namenode.AuditLogger;
import org.apache.hadoop.hdfs.server.namenode.EditLogFileOutputStream;
import org.apache.hadoop.shaded.com.fasterxml.jackson.databind.JsonNode;

/** Hadoop's mini cluster on loopback: an HA pair of name nodes and by default one data node, with Hadoop's own client. */
public final class Hdfs {
    private final Configuration settings = new HdfsConfiguration();
    private final MiniDFSCluster cluster;
    private final ExecutorService threads = Executors.newFixedThreadPool(16);
    private int active = 0;
    private FSDataOutputStream liveWriter;

    public static void main(String[] arguments) throws Exception {
        var requests = new Requests();
        requests.serve(new Hdfs()::answer);
    }

    private Hdfs() throws IOException {
        // Leases are recovered at a heartbeat.
        settings.set("dfs.heartbeat.interval", "1");
        // The name node hands out deletes at this interval, and the benchmark waits for them.
        settings.set("dfs.namenode.redundancy.interval.seconds", "1");
        settings.set("dfs.namenode.acls.enabled", "true");
        if (!Boolean.getBoolean("for.timing")) {
            suitSmallTests();
        }
        cluster = new MiniDFSCluster.Builder(settings, new File("cluster").getAbsoluteFile())
                .nnTopology(MiniDFSNNTopology.simpleHATopology())
                .numDataNodes(Integer.getInteger("data.nodes", 1))
                .build();
        cluster.waitActive();
        cluster.transitionToActive(active);
    }

    /** None of this may be timed: the latency alone holds a writer to a few megabytes a second. */
    private void suitSmallTests() {
        settings.set("dfs.namenode.audit.loggers", Gate.class.getName());
        settings.set("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", "20");
        settings.set("dfs.client.block.write.locateFollowingBlock.retries", "12");
        // A client sleeps for half a second if it closes a file before the name node has heard of its last block.
        // A little latency, as on a network, lets the data node's report win that race.
        DataNodeFaultInjector.set(new DataNodeFaultInjector() {
            @Override
            public void delaySendingAckToUpstream(String client) {
                LockSupport.parkNanos(10_000_000);
            }
        });
        EditLogFileOutputStream.setShouldSkipFsyncForTesting(true);
    }

    private Object answer(String command, JsonNode request) throws Exception {
        DistributedFileSystem files = cluster.getFileSystem(active);
        var path = new Path(request.path("path").asText("/"));
        switch (command) {
            case "ports" -> {
                return List.of(cluster.getNameNodePort(0), cluster.getNameNodePort(1));
            }
            case "list" -> {
                return files.exists(path) ? descendants(files, path) : List.of();
            }
            case "read" -> {
                try (var input = files.open(path)) {
                    return input.readAllBytes();
                }
            }
            case "blocks" -> {
                return blocks(files, path);
            }
            case "upload" -> files.copyFromLocalFile(false, true, new Path(request.get("source").asText()), path);
            case "write" -> write(files, request.get("contents"));
            case "make_folder" -> files.mkdirs(path);
            case "remove" -> files.delete(path, true);
            case "limit_names" -> files.setQuota(path, request.get("names").asLong(), HdfsConstants.QUOTA_DONT_SET);
            case "append_and_vanish" -> appendAndVanish(files.getUri(), path, request.get("content").binaryValue());
            case "limit_bytes" -> files.setQuota(path, HdfsConstants.QUOTA_DONT_SET, request.get("bytes").asLong());
            case "mode" -> {
                return files.getFileStatus(path).getPermission().toString();
            }
            case "add_acl" -> files.modifyAclEntries(path, AclEntry.parseAclSpec(request.get("acl").asText(), true));
            case "erasure_code" -> {
                files.enableErasureCodingPolicy("XOR-2-1-1024k");
                files.setErasureCodingPolicy(path, "XOR-2-1-1024k");
            }
            case "stop_data_node" -> cluster.stopDataNode(0);
            case "begin_writing" -> {
                liveWriter = files.append(path);
                liveWriter.write(request.get("content").binaryValue());
                liveWriter.hflush();
            }
            case "end_writing" -> {
                liveWriter.write(request.get("content").binaryValue());
                liveWriter.close();
            }
            case "fail_over" -> {
                cluster.transitionToStandby(active);
                active = 1 - active;
                cluster.transitionToActive(active);
            }
            case "set_gate" -> Gate.replace(new Gate(path.toString(), request.get("after").asInt()));
            case "held" -> {
                return Gate.current.held;
            }
            default -> throw new IllegalArgumentException(command);
        }
        return null;
    }

    /** Paths at any depth. A folder's ends with a slash. */
    private static List<String> descendants(FileSystem files, Path folder) throws IOException {
        var paths = new ArrayList<String>();
        for (FileStatus entry : files.listStatus(folder)) {
            paths.add(entry.getPath().toUri().getPath() + (entry.isDirectory() ? "/" : ""));
            if (entry.isDirectory()) {
                paths.addAll(descendants(files, entry.getPath()));
            }
        }
        return paths;
    }

    /** For each file at any depth, the data node's own files that hold its bytes, in order. */
    private Map<String, List<String>> blocks(DistributedFileSystem files, Path folder) throws IOException {
        var blocks = new TreeMap<String, List<String>>();
        for (String path : descendants(files, folder)) {
            if (!path.endsWith("/")) {
                var located = files.getClient().getLocatedBlocks(path, 0, Long.MAX_VALUE).getLocatedBlocks().stream();
                blocks.put(path, located.map(block -> cluster.getBlockFile(0, block.getBlock()).getPath()).toList());
            }
        }
        return blocks;
    }

    /** All at once, since most of a small file's time is spent waiting. */
    private void write(FileSystem files, JsonNode contents) throws Exception {
        var tasks = new ArrayList<Callable<Void>>();
        contents.fields().forEachRemaining(file -> tasks.add(() -> {
            try (var output = files.create(new Path(file.getKey()))) {
                output.write(file.getValue().binaryValue());
            }
            return null;
        }));
        for (Future<Void> task : threads.invokeAll(tasks)) {
            task.get();
        }
    }

    /** Leaves the file as a writer does that dies with some of its bytes on the data node. */
    private void appendAndVanish(URI address, Path path, byte[] content) throws Exception {
        var client = (DistributedFileSystem) FileSystem.newInstance(address, settings);
        while (!client.recoverLease(path)) {
            for (int tries = 0; tries < 40 && !client.isFileClosed(path); tries++) {
                Thread.sleep(100);
            }
        }
        var output = client.append(path);
        output.write(content);
        output.hflush();
        client.getClient().closeAllFilesBeingWritten(true);
    }

    /** Holds back the name node's answer to the n-th change in a folder, which stops a client at an exact step. */
    public static final class Gate implements AuditLogger {
        private static final Set<String> CHANGES = Set.of("create", "append", "rename", "delete");
        static volatile Gate current = new Gate();

        volatile String held;
        private final CountDownLatch opened = new CountDownLatch(1);
        private final String folder;
        private final AtomicInteger changesLeft;

        /** Hadoop makes one for each name node. They all report to {@link #current}. */
        public Gate() {
            this("/", 0);
        }

        Gate(String folder, int changes) {
            this.folder = folder;
            changesLeft = new AtomicInteger(changes);
        }

        /** Lets go of whatever the earlier gate holds. */
        static void replace(Gate next) {
            Gate earlier = current;
            current = next;
            earlier.opened.countDown();
        }

        @Override
        public void initialize(Configuration settings) {}

        @Override
        public void logAuditEvent(
                boolean done, String user, InetAddress from, String event, String path, String to, FileStatus status) {
            String change = event.split(" ")[0];
            if (done && CHANGES.contains(change)) {
                current.pass(change, path);
            }
        }

        private void pass(String change, String path) {
            if (path.startsWith(folder) && changesLeft.decrementAndGet() == 0) {
                held = change;
                try {
                    opened.await();
                } catch (InterruptedException stopping) {
                    Thread.currentThread().interrupt();
                }
            }
        }
    }
}

package peer;

import java.io.File;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs the usage job on a Flink inside this process. Arguments: batch or streaming, and the input folder. */
public final class Main {
  public static void main(String[] args) throws Exception {
    Configuration config = new Configuration();
    int cores = Runtime.getRuntime().availableProcessors();
    config.setString("parallelism.default", Integer.toString(cores));
    config.setString("taskmanager.numberOfTaskSlots", Integer.toString(cores));
    config.setString("taskmanager.memory.network.min", "128m");
    config.setString("taskmanager.memory.network.max", "128m");
    config.setString("pipeline.object-reuse", "true");
    config.setString("pipeline.generic-types", "false"); // fail rather than fall back on Kryo
    config.setString("execution.buffer-timeout.enabled", "false"); // send only full buffers
    config.setString("restart-strategy.type", "none");
    for (String address : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      config.setString(address, "127.0.0.1");
    }
    switch (args[0]) {
      case "batch" -> batch(config);
      case "streaming" -> streaming(config);
      default -> throw new IllegalArgumentException("the mode is batch or streaming, not " + args[0]);
    }
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(config);
    Usage.build(env, new File(args[1]), new File("out"));
    env.execute("usage");
    System.exit(0); // the output is committed, so the cluster's own shutdown need not be timed
  }

  /** Nothing touches the disk: shuffles are pipelined, and the sorters have room for all records. */
  private static void batch(Configuration config) {
    config.setString("execution.runtime-mode", "BATCH");
    config.setString("execution.batch-shuffle-mode", "ALL_EXCHANGES_PIPELINED");
    config.setString("jobmanager.scheduler", "Default"); // the adaptive one needs blocking shuffles
    config.setString("taskmanager.memory.managed.size", "2g");
  }

  private static void streaming(Configuration config) {
    config.setString("execution.runtime-mode", "STREAMING");
    config.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
    config.setString("execution.checkpointing.interval", "10s");
    config.setString("execution.checkpointing.min-pause", "10s");
    config.setString("execution.checkpointing.incremental", "true");
    config.setString("execution.checkpointing.dir", new File("state/checkpoints").toURI().toString());
    config.setString("state.backend.type", "rocksdb");
    config.setString("state.backend.rocksdb.localdir", new File("state/rocksdb").getAbsolutePath());
    config.setString("state.backend.rocksdb.timer-service.factory", "HEAP");
    config.setString("state.backend.rocksdb.options-factory", RocksTuning.class.getName());
    config.setString("state.backend.rocksdb.use-bloom-filter", "true");
    config.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
    config.setString("taskmanager.memory.managed.size", "1g");
  }
}

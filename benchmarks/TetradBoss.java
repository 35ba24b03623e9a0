import edu.cmu.tetrad.algcomparison.algorithm.oracle.cpdag.Boss;
import edu.cmu.tetrad.algcomparison.score.BasisFunctionBicScore;
import edu.cmu.tetrad.data.*;
import edu.cmu.tetrad.graph.*;
import edu.cmu.tetrad.util.*;
import java.io.IOException;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;

/**
 * Runs Tetrad's BOSS with basis-function BIC on each CSV file in the arguments, for realistic.py.
 *
 * A file's first line holds each column's level count, or 0 if it is continuous. For each file, one
 * line is printed: "result", the CPU seconds, then the column indices of each parent and child.
 */
public class TetradBoss {
    static final int WARMUP_COLUMNS = 12;
    static final double WARMUP_SECONDS = 2.0;

    public static void main(String[] paths) throws Exception {
        DataSet warmup = readTable(paths[0], WARMUP_COLUMNS);
        double start = measureCpuSeconds();
        while (measureCpuSeconds() - start < WARMUP_SECONDS) findCpdag(warmup);
        for (String path : paths) {
            DataSet table = readTable(path, Integer.MAX_VALUE);
            start = measureCpuSeconds();
            Graph cpdag = findCpdag(table);
            StringJoiner line = new StringJoiner(" ").add("result").add("" + (measureCpuSeconds() - start));
            for (Edge edge : cpdag.getEdges()) {
                String a = edge.getNode1().getName(), b = edge.getNode2().getName();
                if (edge.getEndpoint1() != Endpoint.ARROW) line.add(a).add(b);
                if (edge.getEndpoint2() != Endpoint.ARROW) line.add(b).add(a);
            }
            System.out.println(line);
        }
        System.out.flush();
        Runtime.getRuntime().halt(0); // Tetrad's thread pools would keep the process alive.
    }

    static Graph findCpdag(DataSet table) throws Exception {
        Parameters options = new Parameters();
        Map.<String, Object>of(
                "penaltyDiscount", 2.0, "truncationLimit", 3, "singularityLambda", 0.0, "numStarts", 1,
                "useBes", false, "useDataOrder", true, "outputCpdag", true, "numThreads", 1)
            .forEach(options::set);
        RandomUtil.getInstance().setSeed(1);
        if (System.getenv("TETRAD_LAGGED") != null) { // The second half of the columns are lags.
            var knowledge = new edu.cmu.tetrad.data.Knowledge();
            int count = table.getNumColumns();
            for (int j = 0; j < count; j++) knowledge.addToTier(2 * j < count ? 1 : 0, "" + j);
            knowledge.setTierForbiddenWithin(0, true);
            Boss boss = new Boss(new edu.cmu.tetrad.algcomparison.score.SemBicScore());
            boss.setKnowledge(knowledge);
            return boss.search(table, options);
        }
        return new Boss(new BasisFunctionBicScore()).search(table, options);
    }

    static DataSet readTable(String path, int maxColumns) throws IOException {
        List<double[]> lines = Files.readAllLines(Path.of(path)).stream()
            .map(line -> Arrays.stream(line.split(",")).limit(maxColumns).mapToDouble(Double::parseDouble).toArray())
            .toList();
        List<Node> variables = new ArrayList<>();
        for (double levelCount : lines.getFirst()) {
            String name = "" + variables.size();
            variables.add(levelCount == 0 ? new ContinuousVariable(name) : new DiscreteVariable(name, (int) levelCount));
        }
        int rowCount = lines.size() - 1;
        boolean isContinuous = Arrays.stream(lines.getFirst()).sum() == 0;
        DataBox box = isContinuous ? new VerticalDoubleDataBox(rowCount, variables.size()) : new MixedDataBox(variables, rowCount);
        DataSet table = new BoxDataSet(box, variables);
        for (int row = 0; row < rowCount; row++) {
            for (int column = 0; column < variables.size(); column++) {
                double value = lines.get(row + 1)[column];
                if (lines.getFirst()[column] == 0) table.setDouble(row, column, value);
                else table.setInt(row, column, (int) value);
            }
        }
        return table;
    }

    /** Returns the process's CPU time without that of the JIT compiler. It requires Linux. */
    static double measureCpuSeconds() throws IOException {
        Duration total = ProcessHandle.current().info().totalCpuDuration().orElseThrow();
        try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                try {
                    if (Files.readString(thread.resolve("comm")).contains("Compiler"))
                        total = total.minusNanos(Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]));
                } catch (IOException exited) {
                    // The thread ended after the listing. Compiler threads do not: see realistic.py.
                }
            }
        }
        return total.toNanos() / 1e9;
    }
}

// Spends its time in one Java method.
public class HotMethod {
    static volatile long sink;

    static long churn(long seed) {
        for (int i = 0; i < 1000000; i++) seed = (seed ^ (seed >>> 7)) * 31 + i;
        return seed;
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 300; round++) sink = churn(round);
    }
}

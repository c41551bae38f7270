// Workers sync a file under a heap mutex, beside an idle pool. Of several logs, only the second is shared.
#include <condition_variable>
#include <fcntl.h>
#include <memory>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

struct Log {
    std::mutex mutex;
    int fd = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);

    __attribute__((noipa)) void append(const char *line)
    {
        std::lock_guard<std::mutex> guard(mutex);
        if (write(fd, line, 4096) < 0 || fdatasync(fd) < 0)
            _exit(1);
    }

    __attribute__((noipa)) int descriptor()
    {
        std::lock_guard<std::mutex> guard(mutex);
        return fd;
    }
};

struct Pool {
    std::mutex mutex;
    std::condition_variable work;
    bool done = false;

    __attribute__((noipa)) void idle()
    {
        std::unique_lock<std::mutex> guard(mutex);
        work.wait(guard, [this] { return done; });
    }

    __attribute__((noipa)) void finish()
    {
        std::unique_lock<std::mutex> guard(mutex);
        done = true;
        work.notify_all();
    }
};

int main(int argc, char **)
{
    static const char line[4096] = "line";
    std::vector<std::unique_ptr<Log>> logs;
    for (int i = 0; i < (argc > 1 ? 4 : 1); i++) {
        logs.push_back(std::make_unique<Log>());
        logs.back()->append(line);
    }
    Log &shared = *logs[logs.size() > 1];
    auto pool = std::make_unique<Pool>();
    std::vector<std::thread> idlers, workers;
    for (int i = 0; i < 8; i++)
        idlers.emplace_back([&] { pool->idle(); });
    auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(600);
    for (int i = 0; i < 3; i++) {
        workers.emplace_back([&] {
            for (int j = 0; j < 7; j++)
                shared.descriptor();
            while (std::chrono::steady_clock::now() < end)
                shared.append(line);
        });
    }
    for (auto &worker : workers)
        worker.join();
    pool->finish();
    for (auto &idler : idlers)
        idler.join();
}

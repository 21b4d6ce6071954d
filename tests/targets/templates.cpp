/* A loop that stalls in a function whose name is much longer than a line. */
#include <map>
#include <string>
#include <vector>

#include <poll.h>
#include <unistd.h>

namespace shop::storage
{

template <typename Key, typename Value> struct Cache {
    std::map<Key, Value> rows;

    __attribute__((noinline)) void evict_oldest(const std::vector<Key> &keys)
    {
        usleep(300000);
        for (const Key &key : keys)
            rows.erase(key);
    }
};

} // namespace shop::storage

int main()
{
    shop::storage::Cache<std::string, std::vector<std::map<std::string, int>>> cache;
    pollfd quiet = {STDERR_FILENO, 0, 0};

    for (int turn = 0; turn < 10; turn++) {
        poll(&quiet, 1, 3);
        if (turn == 5)
            cache.evict_oldest({"apples"});
    }
}

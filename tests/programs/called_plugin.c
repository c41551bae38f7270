/* A library for called.c, which makes calls from its constructor too. */
__attribute__((noipa)) static void plugin_step(void)
{
    __asm__ volatile("");
}

__attribute__((noipa)) void plugin_work(long times)
{
    for (long i = 0; i < times; i++)
        plugin_step();
}

__attribute__((constructor)) static void plugin_start(void)
{
    plugin_work(7);
}

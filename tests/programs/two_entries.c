/* Links with two builds of inlined.c. */
int first(int argc, char **argv);
int second(int argc, char **argv);

int main(int argc, char **argv)
{
    return first(argc, argv) + second(argc, argv);
}

// Slow to compile: a compiler's run on this is a large, real workload.
#include <regex>
#include <string>

template <typename Char> bool matches(const std::basic_string<Char> &text, const Char *pattern)
{
    std::basic_regex<Char> expression(pattern);
    return std::regex_search(text, expression) && std::regex_replace(text, expression, text) != text;
}

int main(int, char **argv)
{
    return matches<char>(argv[0], "(a|b)+c") + matches<wchar_t>(L"abc", L"(a|b)+c");
}

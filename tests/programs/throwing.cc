// Parses expressions with the standard library's help. Many of them are malformed, and throw from deep in the parser.
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <stdexcept>
#include <string>

static long destroyed;

struct Node {
    virtual ~Node()
    {
        destroyed++;
    }
    virtual long value() const = 0;
};
using Tree = std::unique_ptr<Node>;

struct Number : Node {
    long number;
    explicit Number(long n) : number(n)
    {
    }
    long value() const override
    {
        return number;
    }
};

struct Operation : Node {
    std::function<long(long, long)> apply;
    Tree left, right;
    long value() const override
    {
        return apply(left->value(), right->value());
    }
};

static const std::map<char, std::function<long(long, long)>> operators = {
    {'+', [](long a, long b) { return a + b; }},
    {'/', [](long a, long b) { return b ? a / b : throw std::domain_error("division by zero"); }},
};

__attribute__((noinline)) Tree parse(const char *&text)
{
    char first = *text ? *text++ : throw std::invalid_argument("cut short");
    if (first >= '0' && first <= '9')
        return std::make_unique<Number>(first - '0');
    auto node = std::make_unique<Operation>();
    node->apply = operators.at(first);
    node->left = parse(text);
    node->right = parse(text);
    return node;
}

int main()
{
    std::regex wordy("[a-z]+ (by|short).*");
    long sum = 0, thrown = 0, matched = 0;
    for (unsigned long seed = 1, round = 0; round < 2000; round++) {
        std::string text;
        for (int i = 0; i < 12; i++)
            text += "++//0123x"[(seed = seed * 6364136223846793005UL + 1) % 251 % 9];
        try {
            const char *cursor = text.c_str();
            sum += parse(cursor)->value();
        } catch (const std::exception &error) {
            thrown++;
            matched += std::regex_match(error.what(), wordy);
        }
    }
    printf("sum %ld thrown %ld matched %ld destroyed %ld\n", sum, thrown, matched, destroyed);
}

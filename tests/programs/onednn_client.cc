// Multiplies matrices with oneDNN, which reports each primitive as an ITT task and its kernels through the JIT API.
#include <dnnl.hpp>

#include <algorithm>
#include <ctime>

int main()
{
    using namespace dnnl;
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    memory::desc shape({256, 256}, memory::data_type::f32, memory::format_tag::ab);
    memory a(shape, cpu), b(shape, cpu), c(shape, cpu);
    for (const memory &matrix : {a, b})
        std::fill_n(static_cast<float *>(matrix.get_data_handle()), 256 * 256, 1.0F);
    matmul product(matmul::primitive_desc(matmul::desc(shape, shape, shape), cpu));
    for (auto end = std::clock() + CLOCKS_PER_SEC / 2; std::clock() < end;) {
        product.execute(queue, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
        queue.wait();
    }
}

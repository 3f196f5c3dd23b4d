// Runs token IDs through llama.cpp's CPU back end, and saves each F32 node whole, as NAME.OP.f32.
// Usage: save-tensors MODEL.gguf FOLDER ID...
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "ggml-backend.h"
#include "llama.h"

static bool save_node(ggml_tensor *node, bool is_asking, void *folder) {
    if (is_asking || node->type != GGML_TYPE_F32 || !ggml_is_contiguous(node)) return true;
    std::vector<char> bytes(ggml_nbytes(node));
    ggml_backend_tensor_get(node, bytes.data(), 0, bytes.size());
    const std::string path = std::string((char *)folder) + "/" + node->name + "." + ggml_op_name(node->op) + ".f32";
    FILE *file = fopen(path.c_str(), "wb");
    fwrite(bytes.data(), 1, bytes.size(), file);
    return fclose(file) == 0;
}

int main(int count, char **arguments) {
    ggml_backend_load_all();
    llama_model_params model_params = llama_model_default_params();
    model_params.n_gpu_layers = 0;
    llama_model *model = llama_model_load_from_file(arguments[1], model_params);
    llama_context_params params = llama_context_default_params();
    params.cb_eval = save_node;
    params.cb_eval_user_data = arguments[2];
    params.n_threads = params.n_threads_batch = 1;
    params.op_offload = false;

    std::vector<llama_token> tokens;
    for (int at = 3; at < count; at++) tokens.push_back(atoi(arguments[at]));
    return llama_decode(llama_init_from_model(model, params), llama_batch_get_one(tokens.data(), tokens.size()));
}

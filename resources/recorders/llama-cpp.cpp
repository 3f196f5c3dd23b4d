// Runs a prompt and some decode steps through llama.cpp, lists the nodes of its graph, and saves the wanted ones whole.
// Faultline compiles it against the user's own llama.cpp, so it uses only llama.h and ggml's headers.
//
// Usage: recorder FOLDER KEY=VALUE...
// Reads, in FOLDER: prompt.txt; and where they exist continuation.txt (token IDs) and wanted.txt (node numbers).
// Writes: graph.tsv; nodes.f32, the wanted nodes one after another; logits.f32, each row that was sampled from.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "ggml-backend.h"
#include "llama.h"

using std::string;
using std::vector;

[[noreturn]] static void fail(const string &message) {
    fprintf(stderr, "\nerror: %s\n", message.c_str());
    std::_Exit(1);
}

// The fields of llama.cpp's settings come and go between builds, so each is set only where it exists.
#define FIELD(name)                                                \
    if constexpr (requires { params.name; }) {                     \
        if (key == #name) {                                        \
            params.name = static_cast<decltype(params.name)>(      \
                static_cast<decltype(+params.name)>(value));       \
            return true;                                           \
        }                                                          \
    }

static bool set_number(auto &params, const string &key, double value) {
    FIELD(n_gpu_layers) FIELD(split_mode) FIELD(main_gpu) FIELD(use_mmap) FIELD(use_direct_io) FIELD(use_mlock)
    FIELD(check_tensors) FIELD(use_extra_bufts) FIELD(no_host)
    FIELD(n_ctx) FIELD(n_batch) FIELD(n_ubatch) FIELD(n_threads) FIELD(n_threads_batch) FIELD(flash_attn_type)
    FIELD(rope_scaling_type) FIELD(rope_freq_base) FIELD(rope_freq_scale) FIELD(yarn_ext_factor) FIELD(yarn_attn_factor)
    FIELD(yarn_beta_fast) FIELD(yarn_beta_slow) FIELD(yarn_orig_ctx) FIELD(pooling_type) FIELD(attention_type)
    FIELD(embeddings) FIELD(offload_kqv) FIELD(op_offload) FIELD(swa_full) FIELD(kv_unified)
    if constexpr (requires { params.flash_attn; }) {
        if (key == "flash_attn_type") {
            params.flash_attn = value > 0;
            return true;
        }
    }
    return false;
}

static ggml_type type_named(const string &name) {
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        const char *known = ggml_type_name(ggml_type(type));
        if (known && name == known) return ggml_type(type);
    }
    fail("llama.cpp has no cache type " + name);
}

static ggml_backend_dev_t device_named(const string &name) {
    if (ggml_backend_dev_t device = ggml_backend_dev_by_name(name.c_str())) return device;
    string known;
    for (size_t at = 0; at < ggml_backend_dev_count(); at++) known += string(" ") + ggml_backend_dev_name(ggml_backend_dev_get(at));
    fail("llama.cpp has no device " + name + ". It has:" + known);
}

// KEY=TYPE:VALUE, as --override-kv takes it.
static llama_model_kv_override override_of(const string &text) {
    llama_model_kv_override entry{};
    const size_t equals = text.find('='), colon = text.find(':', equals);
    const string type = text.substr(equals + 1, colon - equals - 1), value = text.substr(colon + 1);
    snprintf(entry.key, sizeof entry.key, "%s", text.substr(0, equals).c_str());
    if (type == "int") {
        entry.tag = LLAMA_KV_OVERRIDE_TYPE_INT;
        entry.val_i64 = atoll(value.c_str());
    } else if (type == "float") {
        entry.tag = LLAMA_KV_OVERRIDE_TYPE_FLOAT;
        entry.val_f64 = atof(value.c_str());
    } else if (type == "bool") {
        entry.tag = LLAMA_KV_OVERRIDE_TYPE_BOOL;
        entry.val_bool = value == "true";
    } else {
        entry.tag = LLAMA_KV_OVERRIDE_TYPE_STR;
        snprintf(entry.val_str, sizeof entry.val_str, "%s", value.c_str());
    }
    return entry;
}

// llama.cpp's settings, and the lists that they point into.
struct Settings {
    llama_model_params model = llama_model_default_params();
    llama_context_params context = llama_context_default_params();
    std::map<string, string> own{{"model", ""}, {"decode_steps", "0"}, {"add_special", "1"}};
    vector<ggml_backend_dev_t> devices;
    vector<llama_model_kv_override> overrides;
    vector<llama_model_tensor_buft_override> placements;
    std::list<string> patterns;
    vector<float> shares;
    bool names_devices = false, names_context = false;

    void set(const string &key, const string &value) {
        names_context |= key == "n_ctx";
        names_devices |= key == "device";
        if (own.count(key)) own[key] = value;
        else if (key == "back_ends") ggml_backend_load_all_from_path(value.c_str());
        else if (key == "type_k") context.type_k = type_named(value);
        else if (key == "type_v") context.type_v = type_named(value);
        else if (key == "override") overrides.push_back(override_of(value));
        else if (key == "tensor_split") shares.push_back(atof(value.c_str()));
        else if (key == "device") {
            if (value != "none") devices.push_back(device_named(value));
        } else if (key == "placement") {
            const size_t equals = value.rfind('=');
            patterns.push_back(value.substr(0, equals));
            placements.push_back({patterns.back().c_str(), ggml_backend_dev_buffer_type(device_named(value.substr(equals + 1)))});
        } else if (!set_number(model, key, atof(value.c_str())) && !set_number(context, key, atof(value.c_str()))) {
            fail("This build of llama.cpp has no setting " + key);
        }
        if (key == "back_ends" && !ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)) ggml_backend_load_all();
    }

    // Each list ends with an empty entry.
    void close_lists() {
        if (names_devices) {
            devices.push_back(nullptr);
            model.devices = devices.data();
        }
        if (!overrides.empty()) {
            overrides.push_back({});
            model.kv_overrides = overrides.data();
        }
        if (!placements.empty()) {
            placements.push_back({});
            model.tensor_buft_overrides = placements.data();
        }
        if (!shares.empty()) {
            shares.resize(llama_max_devices());
            model.tensor_split = shares.data();
        }
    }
};

struct Recording {
    std::ofstream graph, nodes;
    vector<long> wanted;  // Ascending.
    long count = 0;
};

static float value_at(const char *bytes, ggml_type type) {
    switch (type) {
        case GGML_TYPE_F32: return *(const float *)bytes;
        case GGML_TYPE_F16: return ggml_fp16_to_fp32(*(const ggml_fp16_t *)bytes);
        case GGML_TYPE_BF16: return ggml_bf16_to_fp32(*(const ggml_bf16_t *)bytes);
        case GGML_TYPE_I32: return *(const int32_t *)bytes;
        default: fail(string("A wanted node is of type ") + ggml_type_name(type));
    }
}

// A view has strides of its own, so values are gathered one by one.
static void save_node(const ggml_tensor *node, std::ofstream &file) {
    vector<char> bytes(ggml_nbytes(node));
    ggml_backend_tensor_get(node, bytes.data(), 0, bytes.size());
    const int64_t *size = node->ne;
    const size_t *stride = node->nb;
    vector<float> row(size[0]);
    for (int64_t at = 0; at < ggml_nrows(node); at++) {
        const size_t start = at % size[1] * stride[1] + at / size[1] % size[2] * stride[2] + at / size[1] / size[2] * stride[3];
        for (int64_t column = 0; column < size[0]; column++) row[column] = value_at(&bytes[start + column * stride[0]], node->type);
        file.write((const char *)row.data(), row.size() * sizeof(float));
    }
}

// llama.cpp asks about each node before it runs, and calls again after those that were wanted.
static bool on_node(ggml_tensor *node, bool is_asking, void *data) {
    Recording &recording = *(Recording *)data;
    if (!is_asking) {
        save_node(node, recording.nodes);
        return true;
    }
    std::ofstream &graph = recording.graph;
    graph << "node\t" << node->name << '\t' << ggml_type_name(node->type) << '\t' << ggml_op_desc(node) << '\t';
    for (int axis = 0; axis < 4; axis++) graph << (axis ? " " : "") << node->ne[axis];
    graph << '\t' << (node->buffer ? ggml_backend_buffer_name(node->buffer) : "");
    graph << '\t' << (node->op == GGML_OP_ROPE ? node->op_params[2] : -1);
    for (int at = 0; at < 2 && node->src[at]; at++) graph << '\t' << node->src[at]->name;
    graph << '\n';
    return std::binary_search(recording.wanted.begin(), recording.wanted.end(), recording.count++);
}

template <class Number> static vector<Number> read_numbers(const string &path) {
    std::ifstream file(path);
    return {std::istream_iterator<Number>(file), std::istream_iterator<Number>()};
}

static vector<llama_token> tokenize(const llama_vocab *vocab, const string &path, bool add_special) {
    std::ifstream file(path, std::ios::binary);
    const string text{std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
    vector<llama_token> tokens(-llama_tokenize(vocab, text.data(), text.size(), nullptr, 0, add_special, true));
    llama_tokenize(vocab, text.data(), text.size(), tokens.data(), tokens.size(), add_special, true);
    if (tokens.empty()) fail("The prompt has no tokens");
    return tokens;
}

// Every row is an output, or the last layer would keep only one.
static void run_pass(llama_context *context, const llama_token *tokens, int count, std::ofstream &graph) {
    graph << "pass\t";
    for (int at = 0; at < count; at++) graph << (at ? " " : "") << tokens[at];
    graph << '\n';
    vector<int8_t> is_output(count, true);
    llama_batch batch = llama_batch_get_one(const_cast<llama_token *>(tokens), count);
    batch.logits = is_output.data();
    if (const int status = llama_decode(context, batch)) fail("llama_decode gave " + std::to_string(status));
}

int main(int count, char **arguments) {
    if (count < 3) fail("Usage: recorder FOLDER KEY=VALUE...");
    const string folder = string(arguments[1]) + "/";
    Settings settings;
    set_number(settings.context, "swa_full", 0);  // As in llama.cpp's own programs.
    for (int at = 2; at < count; at++) {
        const string argument = arguments[at];
        settings.set(argument.substr(0, argument.find('=')), argument.substr(argument.find('=') + 1));
    }
    settings.close_lists();

    llama_backend_init();
    llama_model *model = llama_model_load_from_file(settings.own["model"].c_str(), settings.model);
    if (!model) fail("llama.cpp could not load the model");
    const llama_vocab *vocab = llama_model_get_vocab(model);
    const auto prompt = tokenize(vocab, folder + "prompt.txt", settings.own["add_special"] == "1");
    const auto continuation = read_numbers<llama_token>(folder + "continuation.txt");
    const int length = prompt.size(), room = std::max(0, llama_model_n_ctx_train(model) - length);
    const int steps = std::min(atoi(settings.own["decode_steps"].c_str()), room);

    Recording recording{std::ofstream(folder + "graph.tsv", std::ios::binary), std::ofstream(folder + "nodes.f32", std::ios::binary),
                        read_numbers<long>(folder + "wanted.txt")};
    settings.context.cb_eval = on_node;
    settings.context.cb_eval_user_data = &recording;
    if (!settings.names_context) settings.context.n_ctx = (length + steps + 255) / 256 * 256;
    llama_context *context = llama_init_from_model(model, settings.context);
    if (!context) fail("llama.cpp could not make a context with these settings");
    if (length + steps > int(llama_n_ctx(context))) fail("The run has " + std::to_string(length + steps) + " tokens. Raise -c");
    recording.graph << "system\t" << llama_print_system_info() << "\nprompt\t" << length << '\n';

    const bool has_logits = !settings.context.embeddings;
    const int most = llama_n_ubatch(context), vocabulary = llama_vocab_n_tokens(vocab);
    if (!has_logits && length > most) fail("The prompt has " + std::to_string(length) + " tokens. Raise -b and -ub");
    for (int at = 0; at < length; at += most) run_pass(context, &prompt[at], std::min(most, length - at), recording.graph);
    std::ofstream logits(folder + "logits.f32", std::ios::binary);
    for (int step = 0; has_logits && step <= steps; step++) {
        fprintf(stderr, "\nstep %d of %d\n", step, steps + 1);
        const float *row = llama_get_logits_ith(context, -1);
        if (!row) fail("The model gives no logits. For an embedding model, pass --embeddings");
        logits.write((const char *)row, vocabulary * sizeof(float));
        const llama_token next = step < int(continuation.size()) ? continuation[step] : std::max_element(row, row + vocabulary) - row;
        if (step < steps) run_pass(context, &next, 1, recording.graph);
    }
    llama_free(context);
    llama_model_free(model);
    if (!recording.graph.flush() || !recording.nodes.flush() || !logits.flush()) fail("Could not write to " + folder + ". Is its disk full?");
}

#include "facts/schema.hpp"

#include <nlohmann/json.hpp>

#include "base/json_text.hpp"
#include "facts/codec.hpp"
#include "facts/layout.hpp"
#include "facts/shapes.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

Json of_type(const char* name) {
    return {{"type", name}};
}

/// Keeps the shapes that occur more than once in one place, under the name of the field that had them first.
class SchemaWriter {
public:
    template <typename T>
    Json describe(const std::string& name) {
        if constexpr (Optional<T>) {
            return describe<typename T::value_type>(name);
        } else if constexpr (AnyFact<T>) {
            using Known = std::remove_cvref_t<decltype(*std::declval<T>())>;
            return {{"anyOf", Json::array({reference_to(failure_key), describe<Known>(name)})}};
        } else if constexpr (List<T>) {
            return {{"type", "array"}, {"items", describe<typename T::value_type>(name)}};
        } else if constexpr (Table<T>) {
            return {{"type", "object"}, {"additionalProperties", describe<typename T::mapped_type>(name)}};
        } else if constexpr (std::is_enum_v<T>) {
            Json names = Json::array();
            for (const auto& stored : stored_names(T{})) names.push_back(stored.second);
            return defined(name, {{"enum", names}});
        } else if constexpr (std::is_same_v<T, bool>) {
            return of_type("boolean");
        } else if constexpr (std::is_arithmetic_v<T>) {
            return of_type(std::is_integral_v<T> ? "integer" : "number");
        } else if constexpr (std::is_same_v<T, std::string>) {
            return of_type("string");
        } else {
            return defined(name, describe_fields<T>(name));
        }
    }

    template <typename T>
    Json describe_fields(const std::string& name) {
        Json object = {{"type", "object"}, {"required", Json::array()}, {"properties", Json::object()}};
        const auto describe_field = [&]<typename Member>(const char* key, Member& /*member*/) {
            if constexpr (!Optional<Member> && !AnyFact<Member>) object["required"].push_back(key);
            object["properties"][key] = describe<Member>(name.empty() ? key : name + "." + key);
        };
        T blank{};
        each_field(blank, describe_field);
        return object;
    }

    [[nodiscard]] const Json& definitions() const { return definitions_; }

private:
    static Json reference_to(const std::string& name) { return {{"$ref", "#/$defs/" + name}}; }

    Json defined(const std::string& name, Json shape) {
        for (const auto& known : definitions_.items()) {
            if (known.value() == shape) return reference_to(known.key());
        }
        definitions_[name] = std::move(shape);
        return reference_to(name);
    }

    Json definitions_ = {{failure_key,
                          {{"description", "Why a fact could not be had. One that is absent was not collected."},
                           {"type", "object"},
                           {"required", Json::array({failure_key})},
                           {"properties", {{failure_key, of_type("string")}}}}}};
};

/// A property on each line, so that a change of format is a readable diff.
std::string spread(const Json& object, const std::string& indent, bool holds_properties) {
    Strings lines;
    for (const auto& entry : object.items()) {
        const bool is_whole = holds_properties || !entry.value().is_object();
        lines.push_back(indent + "  " + dump_json(entry.key(), -1) + ": " +
                        (is_whole ? dump_json(entry.value(), -1)
                                  : spread(entry.value(), indent + "  ", entry.key() == "properties")));
    }
    return "{\n" + join(lines, ",\n") + "\n" + indent + "}";
}

}  // namespace

std::string snapshot_schema() {
    SchemaWriter writer;
    Json schema = {
        {"$schema", "https://json-schema.org/draft/2020-12/schema"},
        {"title", "A cuwhy snapshot"},
        {"description", "Made by `cuwhy generate snapshot-schema`. Later releases may add fields and values."}};
    schema.update(writer.describe_fields<Machine>(""));
    schema["required"].push_back(format_key);
    schema["properties"][format_key] = {{"const", snapshot_format}};
    schema["properties"]["written_by"] = of_type("string");
    schema["$defs"] = writer.definitions();
    return spread(schema, "", false) + "\n";
}

}  // namespace cuwhy

// A request as a command or a program. Whatever was typed stays inside a quoted string.

import { apiKey, requestText } from "../api.js";

/**
 * @param {string} base the API's address
 * @param {object} request
 */
export function asCurl(base, request) {
  // The shell expands nothing in a quoted here-document, and no line of JSON can end this one.
  return [
    `curl '${base.replaceAll("'", "%27")}/chat/completions' \\`,
    ...(apiKey() ? ['  -H "Authorization: Bearer $MASKWRIGHT_API_KEY" \\'] : []),
    "  -H 'Content-Type: application/json' --data-binary @- <<'JSON'",
    requestText(request, 2),
    "JSON",
    "",
  ].join("\n");
}

/**
 * @param {string} base the API's address
 * @param {Record<string, unknown>} request
 */
export function asPython(base, { structured_outputs, maskwright, tools, ...standard }) {
  const fields = Object.entries({
    model: "local",
    ...standard,
    extra_body: { structured_outputs, maskwright },
  });
  return [
    ...(tools ? ["import json"] : []),
    "import os",
    "",
    "from openai import OpenAI",
    "",
    `client = OpenAI(base_url=${literal(base)}, api_key=os.environ.get("MASKWRIGHT_API_KEY", "none"))`,
    "completion = client.chat.completions.create(",
    ...fields
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `    ${name}=${literal(value, "    ")},`),
    ...(tools ? [`    tools=json.loads(${literal(tools)}),`] : []),
    ")",
    'if completion.choices[0].finish_reason == "length":',
    '    raise SystemExit("the token limit ended the output early: raise max_tokens")',
    `print(completion.choices[0].message${tools ? "" : ".content"})`,
    "",
  ].join("\n");
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function literal(value, indent = "") {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, indent)).join(", ")}]`;
  if (typeof value === "object" && value) {
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    const lines = entries.map(
      ([key, item]) => `${indent}    ${literal(key)}: ${literal(item, `${indent}    `)},\n`,
    );
    return `{\n${lines.join("")}${indent}}`;
  }
  const fitsRaw =
    typeof value === "string" && value.includes("\n") && !/'''|['\\]$|[^\n\P{C}]/u.test(value);
  return fitsRaw ? `r'''${value}'''` : JSON.stringify(value);
}

// What the workbench holds at first, in each syntax.

export const EXAMPLES = {
  schema: {
    prompt: "Describe in JSON the city of Paris: its name, country, climate and one sight.",
    source: `{
  "type": "object",
  "properties": {
    "name": {"type": "string"},
    "country": {"type": "string"},
    "climate": {"enum": ["polar", "arid"]},
    "sight": {"type": "string", "maxLength": 40}
  },
  "required": [
    "name", "country", "climate", "sight"
  ],
  "additionalProperties": false
}`,
  },
  regex: { prompt: "When did people first land on the Moon?", source: "\\d{4}-\\d{2}-\\d{2}" },
  gbnf: {
    prompt: "List three fruits.",
    source: 'root ::= item item item\nitem ::= "- " [A-Z] [a-z]{2,12} "\\n"',
  },
  lark: {
    prompt: "Write three times the sum of four and five, in symbols.",
    source:
      'start: term (OP term)*\nterm: NUMBER | "(" start ")"\nOP: " + " | " * "\nNUMBER: /[0-9]{1,3}/',
  },
};

export const EXAMPLE_QUOTES = {
  syntax: "schema",
  show: "true",
  temperature: "0",
  prompt: "Ada Lovelace was born in London.",
  schema: `{
  "type": "object",
  "properties": {
    "name": {"type": "string", "x-quote": true},
    "city": {"type": "string", "x-quote": true}
  },
  "required": ["name", "city"],
  "additionalProperties": false
}`,
};

export const EXAMPLE_TOOLS = `[{
  "name": "get_weather",
  "description": "Today's weather in a city.",
  "parameters": {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": false
  }
}]`;

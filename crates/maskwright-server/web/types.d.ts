// What the server sends. An estimate is a 95% interval, and a number that is not finite is null.

export interface Estimate {
  value: number | null;
  low: number | null;
  high: number | null;
}

export interface Span {
  start: number;
  end: number;
}
export interface Fault {
  message: string;
  param?: string | null;
  maskwright?: { cause: string; pointer: string | null; span: Span | null; help: string | null };
}
export interface Warning {
  pointer: string;
  message: string;
}

export interface Candidate {
  token: number;
  text: string;
  bytes: number[];
  is_end: boolean;
  log_probability: number | null;
  is_allowed: boolean;
}
export interface Next {
  likeliest: Candidate[];
  likeliest_allowed: Candidate[];
  log_z: number;
  allowed_tokens: number;
  vocabulary_size: number;
  place: string;
  expected: string | null;
}

export interface Step {
  token: number;
  text: string;
  bytes: number[];
  place: string;
  log_z: number;
}
export interface Field {
  pointer: string;
  confidence: number;
}
export interface Quote extends Span {
  pointer: string;
}
export interface Chunk {
  maskwright?: { seed: number };
  choices: {
    finish_reason: string | null;
    delta: {
      content?: string;
      reasoning_content?: string;
      tool_calls?: { index: number; function: { name?: string; arguments?: string } }[];
    };
    maskwright?: {
      budget_shaped: boolean;
      exact?: boolean;
      draft?: string;
      trace: Step[];
      fields?: Field[];
      quotes?: Quote[];
      statistics: {
        seconds: number;
        mask_seconds: number;
        loops_cut?: number;
        quotes_left_empty?: number;
        calls_left_out?: number;
        values_left_out?: number;
        guessed_tokens?: number;
      };
    };
  }[];
}

export interface Completion {
  choices: {
    message: { content: string };
    finish_reason: string;
    maskwright: { exact?: boolean; trace: Step[] };
  }[];
}

export interface Update<Item, Report> {
  done: number;
  total: number;
  item?: Item;
  report?: Report;
}

export interface ValidityTrial {
  arm: string;
  text: string;
  failure: string | null;
  reason: string | null;
}
export interface ValidityReport {
  arms: { arm: string; requests: number; valid: Estimate }[];
}

export interface TokenizerTrial {
  arm: string;
  text: string;
  cut_off: boolean;
  tokens: { text: string; surprise: number }[];
}
export interface TokenizerReport {
  arms: { arm: string; outputs: number; surprise_per_byte: Estimate; bytes_per_token: Estimate }[];
}

export interface Attempt {
  text: string;
  answer: string | null;
  valid: boolean;
  correct: boolean;
}
export interface ReasoningTrial {
  question: string;
  expected: string | number;
  free: Attempt;
  locked: Attempt[];
}

export interface Diagnosis {
  verdict: "model_dominated" | "grammar_dominated";
  value_mass: Estimate;
  push: Estimate;
  bias: Estimate;
  places: { place: string; role: string; mass: Estimate; distortion: Estimate; alarm: boolean }[];
  advice: { message: string; affects_data: boolean }[];
}
export interface Pressure {
  samples: number;
  points: { beta: number; pressure: Estimate; curvature: Estimate }[];
  push: Estimate;
  bias: Estimate;
  log_valid: Estimate;
}

export type Syntax = "schema" | "regex" | "gbnf" | "lark";
export interface View {
  element: HTMLElement;
  enter?: (query: URLSearchParams) => void;
  leave: () => void;
}

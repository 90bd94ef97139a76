/** Marks a person's guess or denial, not a program's output. The exceptions are phrases that programs print. */
export const HEDGES = [
  /\b(?:maybe|perhaps|probably|possibly|might|could (?:it|this|be)|think|thought|guess|suspect|assum|wonder|ruled? out)/,
  /(?<!must )(?:\bnot|n't) (?:an?(?! valid| directory| file)|the|be|about|due|see|seeing|get|getting|hit|hitting)\b|\bthere (?:is|are|was) no\b|\?(?: |$)/,
  /\b(?:unlike|last (?:week|time|month)|used to|no longer(?! supported| exists)|expected(?! \d))\b/,
];

/** The spelling of a program's error, which a person would not write of their own accord. */
export const VERBATIM = [
  /rpc error| for volume "|code = |desc = |x509: |dial tcp|http: server gave|\b(?:Get|Head) "?https?:/,
  /Error response from daemon|\berror: \w|\bfailed (?:to|for) \w{1,20}.{0,200}?: |\b(\w{3,12} \w{3,12}): \1/,
  /" is forbidden: |\bInvalid value: |\d nodes are available: \d|\bexpected sha256:/,
];

/** Errors that most often come from a pull, even when the message mentions none. */
export const TYPICAL_OF_PULLS = [/x509: |server gave HTTP response to HTTPS client/];

/** Words that show a message to be about another connection than one to a registry. */
export const ABOUT_ANOTHER_CONNECTION = [
  /probe (?:failed|errored)|webhook|connect to the server|connection to the server|from server|\/apis?\//,
  /:(?:6443|8443|10250|2379)\b|sandbox|(?:Get|Post) "?https?:\/\/[^\s/]{1,255}\/(?!v[12]\/|token)/,
];

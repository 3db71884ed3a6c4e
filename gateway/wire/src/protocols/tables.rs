//! The marked positions of each protocol, in requests, replies and events alike.
//!
//! In a selector, `{a,b}` stands for each of `a` and `b`. Positions are marked and never names alone: inside
//! a tool's arguments, `id`, `name` and `type` are somebody's data.

use super::Protocol;
use crate::Mark::{self, Binary, Schema, Sealed, SealedIn, SealedPiece, Structural, TokenIds};

type Table = &'static [(&'static str, Mark)];

const FILE: Mark = Binary("application/octet-stream");
const SOUND: Mark = Binary("audio/pcm");

/// What a presigned URL carries is the recipient's own.
const EVERY: Table = &[("query:X-Amz-Credential", Structural)];

const CHAT: Table = &[
    (
        "$.{id,object,created,model,seed,service_tier,reasoning_effort,tool_choice,system_fingerprint}",
        Structural,
    ),
    (
        "${.messages[*],.choices[*].message,.choices[*].delta}.{role,tool_call_id,audio.id,function_call.name,content[*].type}",
        Structural,
    ),
    (
        "${.messages[*],.choices[*].message,.choices[*].delta}.tool_calls[*].{id,type,function.name,custom.name}",
        Structural,
    ),
    ("$.{tools[*],tool_choice}.{type,function.name,custom.name}", Structural),
    (
        "$.{functions[*].name,response_format.type,response_format.json_schema.name,messages[*].content[*].file.file_id}",
        Structural,
    ),
    ("$.{tools[*].function.parameters,functions[*].parameters,response_format.json_schema.schema}", Schema),
    ("$.messages[*].content[*].file.file_data", FILE),
    ("$.messages[*].content[*].input_audio.data", SOUND),
];

const RESPONSES: Table = &[
    (
        "${,.response,.session}.{id,type,model,object,status,previous_response_id,conversation,conversation.id,include[*],tool_choice}",
        Structural,
    ),
    ("${,.response,.session}.{tools[*],tool_choice,text.format}.{type,name,server_label}", Structural),
    ("${,.response,.session}.{tools[*].parameters,tools[*].tools[*].parameters,text.format.schema}", Schema),
    ("$.{event_id,item_id,call_id,response_id,stream_id}", Structural),
    (
        "$.{input[*],output[*],item,response.output[*],response.input[*],data[*]}.{type,id,role,call_id,name,namespace,status,phase,server_label}",
        Structural,
    ),
    (
        "$.{input[*],output[*],item,response.output[*],response.input[*],data[*]}.{content[*].type,content[*].file_id,summary[*].type}",
        Structural,
    ),
    (
        "$.{input[*],output[*],item,response.output[*],response.input[*],data[*]}.{encrypted_content,fingerprint,summary[*].text}",
        Sealed,
    ),
    ("$.input[*].{content[*].file_data,output[*].file_data,result}", FILE),
    ("$.{audio,item.content[*].audio}", SOUND),
];

const EMBEDDINGS: Table = &[("$.{id,object,model,encoding_format}", Structural)];

const ANTHROPIC: Table = &[
    ("${,.message}.{id,type,role,model,container,container.id,thread,service_tier}", Structural),
    (
        "$.{messages[*].role,system[*].type,tools[*].type,tools[*].name,tool_choice.type,tool_choice.name,thinking.type}",
        Structural,
    ),
    (
        "$.{messages[*].content[*],content[*],content_block}.{type,id,name,tool_use_id,server_name,caller.type,caller.tool_id}",
        Structural,
    ),
    (
        "$.messages[*].content[*]{,.content[*]}.{type,cache_control.type,source.type,source.media_type,source.file_id}",
        Structural,
    ),
    ("$.{tools[*].input_schema,output_config.format.schema}", Schema),
    ("$.messages[*].content[*]{,.content[*]}.source.data", FILE),
    ("$.{messages[*].content[*],content[*]}.{thinking,signature,data,encrypted_content}", Sealed),
    ("$.{messages[*].content[*],content[*],content_block}.content", SealedIn("compaction")),
    (
        "$.{messages[*].content[*],content[*],content_block}.{content[*].encrypted_content,content.encrypted_stdout,citations[*].encrypted_index}",
        Sealed,
    ),
    ("$.{content_block,delta}.{signature,data,encrypted_content,citation.encrypted_index}", Sealed),
    ("$.delta.content", Sealed),
    ("$.{content_block,delta}.thinking", SealedPiece),
    ("header:anthropic-{beta,version}", Structural),
];

const GEMINI: Table = &[
    (
        "$.{model,cachedContent,responseId,modelVersion,contents[*].role,systemInstruction.role,candidates[*].content.role}",
        Structural,
    ),
    ("$.{contents[*],candidates[*].content}.parts[*].{functionCall,functionResponse}.{name,id}", Structural),
    (
        "$.{tools[*].functionDeclarations[*].name,toolConfig.functionCallingConfig.allowedFunctionNames[*]}",
        Structural,
    ),
    ("$.tools[*].functionDeclarations[*].{parameters,parametersJsonSchema,parameters_json_schema}", Schema),
    ("$.generationConfig.{responseSchema,responseJsonSchema}", Schema),
    ("$.contents[*].parts[*]{,.functionResponse.parts[*]}.{inlineData,inline_data}.data", FILE),
    (
        "${.contents[*],.candidates[*].content,[*].candidates[*].content}.parts[*].{thoughtSignature,thought_signature}",
        Sealed,
    ),
];

const JSON_RPC: Table = &[("$.{jsonrpc,id,method}", Structural)];

const MCP: Table = &[
    (
        "$.params.{name,protocolVersion,progressToken,requestId,_meta.progressToken,ref.type,ref.name}",
        Structural,
    ),
    ("$.result.{resultType,tools[*].name,content[*].type}", Structural),
    ("$.result.tools[*].{inputSchema,outputSchema}", Schema),
    ("$.result.content{,[*]}.data", FILE),
    ("$.{params.cursor,params.requestState,result.nextCursor,result.requestState}", Sealed),
    ("header:{mcp-name,mcp-method,mcp-session-id,mcp-protocol-version,last-event-id}", Structural),
];

const A2A: Table = &[
    (
        "${,.params,.result}{,.message,.task,.statusUpdate,.artifactUpdate}.{messageId,taskId,contextId,tenant,referenceTaskIds[*]}",
        Structural,
    ),
    (
        "${,.params,.result}.message.{role,kind,parts[*].kind,parts[*].mediaType,parts[*].file.mimeType}",
        Structural,
    ),
    ("$.{params.id,result.id,result.task.id,task.id}", Structural),
    ("${,.params}.message.{parts,content}[*].{raw,file.bytes,file.fileWithBytes}", FILE),
    ("$.{params.pageToken,result.nextPageToken}", Sealed),
];

pub(super) fn of(protocol: Protocol) -> [Table; 3] {
    match protocol {
        Protocol::Plain => [EVERY, &[], &[]],
        Protocol::Chat => [EVERY, CHAT, &[]],
        Protocol::Responses => [EVERY, RESPONSES, &[]],
        Protocol::Embeddings { knows_vocabulary: true } => {
            [EVERY, EMBEDDINGS, &[("$.{input,prompt}{,[*]}", TokenIds(true))]]
        }
        Protocol::Embeddings { knows_vocabulary: false } => {
            [EVERY, EMBEDDINGS, &[("$.{input,prompt}{,[*]}", TokenIds(false))]]
        }
        Protocol::Anthropic => [EVERY, ANTHROPIC, &[]],
        Protocol::Gemini => [EVERY, GEMINI, &[]],
        Protocol::Mcp => [EVERY, JSON_RPC, MCP],
        Protocol::A2aRpc => [EVERY, JSON_RPC, A2A],
        Protocol::A2aRest => [EVERY, A2A, &[]],
    }
}

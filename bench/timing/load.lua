-- For wrk. The arguments are a folder that load.py filled, the number of the first stamp, and how many subjects to name.

local halves, requests, stamp, subjects = {}, {}, 0, 0

function init(args)
  stamp, subjects = tonumber(args[2]), tonumber(args[3])
  for half in io.lines(args[1] .. "/stamp-halves") do
    table.insert(halves, half)
  end
  -- \1 ends a body, and \0 ends each of its parts.
  for body in io.open(args[1] .. "/bodies", "rb"):read("*a"):gmatch("([^\1]*)\1") do
    local parts = {}
    for part in body:gmatch("(%Z*)%z") do
      table.insert(parts, part)
    end
    table.insert(requests, parts)
  end
end

function request()
  stamp = stamp + 1
  if subjects > 0 then
    wrk.headers["Maskgate-Subject"] = "s" .. stamp % subjects
  end
  local text = halves[stamp % #halves + 1] .. halves[math.floor(stamp / #halves) % #halves + 1]
  return wrk.format("POST", nil, nil, table.concat(requests[stamp % #requests + 1], text))
end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do
    failed = failed + count
  end
  print(summary.requests, failed, latency:percentile(50), latency:percentile(99))
end

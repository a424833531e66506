-- For wrk: posts the lines of a file in turn, and counts the replies by what the cache did.
local threads, bodies, sent = {}, {}, 0
counts = {}

function setup(thread) table.insert(threads, thread) end

function init(args)
  local headers = { ["content-type"] = "application/json", authorization = args[2] }
  for line in io.lines(args[1]) do table.insert(bodies, wrk.format("POST", nil, headers, line)) end
end

function request()
  sent = sent + 1
  return bodies[(sent - 1) % #bodies + 1]
end

function response(status, headers)
  local peer = headers["x-litellm-cache-key"] and "exact" or "miss"
  local outcome = status ~= 200 and "error" or headers["x-truehit-cache"] or peer
  local name = outcome .. " " .. (headers["x-truehit-reason"] or "-")
  counts[name] = (counts[name] or 0) + 1
end

function done(summary)
  for name, count in pairs(threads[1]:get("counts")) do print("counted " .. name .. " " .. count) end
  print("seconds " .. summary.duration / 1e6)
end

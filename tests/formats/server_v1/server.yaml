version: 1
name: shop
command: python3 server.py {db}
env: {SHOP_MODE: test}
cwd: .
start_timeout: 60
data: data/shop.json
keys: {tickets: [id]}
read_only: []
hide: []
handoff: true
unordered: []
ignore: [tickets.opened]
generated: {tickets: [tickets.id]}
loose: {tickets.note: []}

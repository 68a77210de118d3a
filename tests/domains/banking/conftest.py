from support.banking import checkout as checkout

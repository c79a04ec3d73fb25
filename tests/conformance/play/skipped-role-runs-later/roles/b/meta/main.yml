dependencies: [base, {role: twice}, {role: twice}]

order: z
